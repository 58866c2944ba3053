package number

// TwoSum returns a + b rounded, and what the rounding lost.
func TwoSum(a, b float64) (sum, lost float64) {
	sum = float64(a) + float64(b) // the conversions forbid fusing with the caller's products
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (float64(b) - fromB)
}
