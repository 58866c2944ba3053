package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tadpole/tadpole/memory"
	"github.com/tadpole/tadpole/tensorio"
)

func (a *app) infoCommand() *cobra.Command {
	var opts tensorio.Options
	cmd := &cobra.Command{
		Use:     "info FILE...",
		Short:   "Show the dtype and the shape of each array in a file",
		Example: "  tadpole info model.safetensors",
		Args:    files(1, 0),
		RunE: func(_ *cobra.Command, args []string) error {
			table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
			defer table.Flush()
			for _, name := range args {
				headers, err := tensorio.List(name, opts)
				if err != nil {
					return err
				}
				if len(headers) == 0 {
					fmt.Fprintf(table, "%s\tno arrays\n", name)
				}
				for _, h := range headers {
					if path, _ := tensorio.SplitName(name); h.Name != "" {
						name = path + ":" + printable(h.Name)
					}
					fmt.Fprintf(table, "%s\t%s\n", name, describe(h))
				}
			}
			return table.Flush()
		},
	}
	readingFlags(cmd, &opts)
	return cmd
}

func describe(h tensorio.Header) string {
	if h.DType == 0 {
		return "unreadable: name it as FILE:NAME to another command to see why"
	}
	text := fmt.Sprintf("%v\t%v\t%s", h.DType, h.Shape, memory.FormatSize(tensorio.Whole(h.Shape).Len()*h.DType.Size()))
	if h.ColumnMajor && h.Columns == nil {
		text += "\tFortran order"
	}
	if h.Columns != nil {
		text += fmt.Sprintf("\tcolumns %q", h.Columns)
	}
	return text
}
