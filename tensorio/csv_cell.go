package tensorio

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// words are the cells that are values without being numerals, in lower case.
var words = map[string]float64{
	"": math.NaN(), "na": math.NaN(), "n/a": math.NaN(), "#n/a": math.NaN(), "<na>": math.NaN(), "nan": math.NaN(), "-nan": math.NaN(),
	"null": math.NaN(), "none": math.NaN(), `\n`: math.NaN(), "true": 1, "false": 0,
}

var (
	// grouped matches a number with thousands separators, for each decimal mark.
	grouped = map[rune]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,'’\p{Zs}]\d{3})+(\.\d*)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.'’\p{Zs}]\d{3})+(,\d*)?$`),
	}
	// numberLike matches what a person would call a number, in any locale and with any unit sign.
	numberLike = regexp.MustCompile(`^[-+−(\p{Sc}\p{Zs}]*[.,]?\d[\d.,'’\p{Zs}]*([eE][-+]?\d+)?[-%)\p{Sc}\p{Zs}]*$`)
)

// parseCell reads a cell under a decimal mark, which is 0 if the user named none.
func parseCell(cell string, decimal rune) (float64, error) {
	if decimal != ',' {
		if v, err := strconv.ParseFloat(cell, 64); err == nil {
			return v, nil
		}
	}
	cell = strings.Replace(strings.TrimSpace(cell), "−", "-", 1)
	v, err := parseNumeral(cell, decimal)
	if !errors.Is(err, strconv.ErrSyntax) {
		return v, err
	}
	if v, ok := words[strings.ToLower(cell)]; ok {
		return v, nil
	}
	if decimal != 0 && grouped[decimal].MatchString(cell) {
		return parseNumeral(strings.Map(func(r rune) rune {
			if r == decimal || r == '-' || '0' <= r && r <= '9' {
				return r
			}
			return -1
		}, cell), decimal)
	}
	return 0, err
}

func parseNumeral(cell string, decimal rune) (float64, error) {
	if decimal == ',' {
		if strings.Contains(cell, ".") {
			return 0, strconv.ErrSyntax
		}
		cell = strings.Replace(cell, ",", ".", 1)
	}
	return strconv.ParseFloat(cell, 64)
}

// A cellKind is what a cell looks like, whether or not it can be read under the options.
type cellKind int

const (
	missingCell cellKind = iota
	numberCell
	textCell
)

func kindOf(cell string) cellKind {
	v, err := parseCell(cell, 0)
	switch {
	case err == nil && math.IsNaN(v):
		return missingCell
	case err == nil || numberLike.MatchString(strings.TrimSpace(cell)):
		return numberCell
	}
	return textCell
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled counts the cells that are not blank.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

// mayBeGrouped reports whether the point in a cell could as well separate thousands, as in 1.250.
func mayBeGrouped(cell string) bool { return grouped[','].MatchString(strings.TrimSpace(cell)) }
