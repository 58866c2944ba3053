package device

import (
	"math"

	"github.com/tadpole/tadpole/internal/number"
)

// Moments describe a set of values, in a form that merges without loss of accuracy. The zero value
// is the empty set. A NaN among the values makes all but N NaN. An infinity makes Mean infinite (NaN
// if both signs occur), and M2, M3 and M4 NaN.
type Moments struct {
	N int64
	// The mean is Mean + Low. One float64 would carry a rounding error into every merge, and where
	// the mean dwarfs the spread those add up past the variance's tolerance.
	Mean, Low  float64
	M2, M3, M4 float64 // sums of the powers of the distances from the mean
	Min, Max   float64
}

// Merge makes m describe its values together with those of b. It is the one rule for blocks,
// threads, chunks and shards (Chan, Golub and LeVeque; Pébay for M3 and M4).
func (m *Moments) Merge(b *Moments) {
	if b.N == 0 {
		return
	}
	if m.N == 0 {
		*m = *b
		return
	}
	n := float64(m.N + b.N)
	wa, wb := float64(m.N)/n, float64(b.N)/n
	m.N += b.N
	m.Min, m.Max = min(m.Min, b.Min), max(m.Max, b.Max)

	d := (b.Mean - m.Mean) + (b.Low - m.Low)
	if d-d != 0 { // a mean is not finite, or the distance overflowed
		m.Mean, m.Low = m.Mean*wa+b.Mean*wb, 0
		m.M2, m.M3, m.M4 = math.Inf(1)+(m.Mean-m.Mean), math.NaN(), math.NaN()
		return
	}
	between := d * d * n * wa * wb
	m.M4 += b.M4 + between*d*d*(wa*wa-wa*wb+wb*wb) + 6*d*d*(wa*wa*b.M2+wb*wb*m.M2) + 4*d*(wa*b.M3-wb*m.M3)
	m.M3 += b.M3 + between*d*(wa-wb) + 3*d*(wa*b.M2-wb*m.M2)
	m.M2 += b.M2 + between
	m.Mean, m.Low = number.TwoSum(m.Mean, m.Low+d*wb)
}

// Statistic returns one statistic of the values.
func (m *Moments) Statistic(stat Stat, p *SummaryParams) float64 {
	n := float64(m.N)
	switch {
	case stat == Count:
		return n
	case m.N == 0:
		return math.NaN()
	case stat == Mean:
		return m.Mean
	case stat == Min:
		return m.Min
	case stat == Max:
		return m.Max
	case stat == Skewness || stat == Kurtosis:
		return m.form(stat, p.Adjusted)
	case m.N <= int64(p.DDOF):
		return math.NaN()
	case stat == Variance:
		return m.M2 / (n - float64(p.DDOF))
	default:
		return math.Sqrt(m.M2 / (n - float64(p.DDOF)))
	}
}

// form returns the skewness or the excess kurtosis.
func (m *Moments) form(stat Stat, adjusted bool) float64 {
	n := float64(m.N)
	variance := m.M2 / n
	if variance == 0 || adjusted && (n < 3 || n < 4 && stat == Kurtosis) {
		return math.NaN()
	}
	if stat == Skewness {
		skewness := m.M3 / (m.M2 * math.Sqrt(variance))
		if adjusted {
			skewness *= math.Sqrt(n*(n-1)) / (n - 2)
		}
		return skewness
	}
	kurtosis := m.M4/(m.M2*variance) - 3
	if adjusted {
		kurtosis = ((n+1)*kurtosis + 6) * (n - 1) / ((n - 2) * (n - 3))
	}
	return kurtosis
}
