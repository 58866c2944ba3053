package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole"
)

func (a *app) devicesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "devices",
		Short:   "List the devices, or why one is unavailable",
		Example: "  tadpole devices --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			eng, err := a.open(tadpole.WithDevice("auto")) // so that it can say why the named one is missing
			if err != nil {
				return err
			}
			defer eng.Close()
			type entry struct {
				Name      string `json:"name"`
				Available bool   `json:"available"`
				Detail    string `json:"detail"`
				Memory    int    `json:"memory,omitempty"`
			}
			var entries []entry
			for _, d := range eng.Devices() {
				entries = append(entries, entry{d.Name, d.Available, d.Detail, d.Memory})
			}
			if asJSON {
				return a.printJSON(entries)
			}
			table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
			for _, e := range entries {
				state := "unavailable"
				if e.Available {
					state = "available"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", e.Name, state, e.Detail)
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
