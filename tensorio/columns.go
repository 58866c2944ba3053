package tensorio

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// pickColumns returns the places in names of FILE:COLUMN or of [Options.Columns], or else the usual ones.
// Case counts only if a name matches exactly.
func pickColumns(names []string, usual []int, in input) ([]int, error) {
	wanted := in.opts.Columns
	switch {
	case in.pick != "" && len(wanted) > 0:
		return nil, fmt.Errorf("both %q and --columns pick columns: give one of them", ":"+in.pick)
	case in.pick != "":
		wanted = []string{in.pick}
	case len(wanted) == 0 && len(usual) == 0:
		return nil, errors.New("the table has no columns")
	case len(wanted) == 0:
		return usual, nil
	}
	picked := make([]int, len(wanted))
	for i, name := range wanted {
		matches := func(other string) bool { return other == name }
		if !slices.Contains(names, name) {
			matches = func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(name)) }
		}
		if picked[i] = slices.IndexFunc(names, matches); picked[i] < 0 {
			return nil, fmt.Errorf("%w: column %q is not among %s", ErrNoArray, name, quoteNames(names))
		}
		if slices.ContainsFunc(names[picked[i]+1:], matches) {
			return nil, fmt.Errorf("two columns are named %q: rename one", name)
		}
	}
	return picked, nil
}

// columnsFlag returns the flag that picks these columns, ready for a shell if it is short and plain.
func columnsFlag(names []string) string {
	all := strings.Join(names, "")
	if len(all) > 200 || slices.Contains(names, "") || strings.ContainsFunc(all, func(r rune) bool { return r < ' ' || strings.ContainsRune(`,"'`, r) }) {
		return "--columns, from " + quoteNames(names)
	}
	if strings.ContainsAny(all, " !#$&()*;<>?[\\]`{|}~") {
		return "--columns '" + strings.Join(names, ",") + "'"
	}
	return "--columns " + strings.Join(names, ",")
}
