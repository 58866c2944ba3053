package parquet

import (
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tadpole/tadpole/shape"
)

// A Column is a leaf of the schema.
type Column struct {
	Name  string      // a struct's field is STRUCT.FIELD
	DType shape.DType // 0 if the column cannot be read
	Holds string      // if so, what it has in place of numbers
	List  bool        // each row is a list
	Index bool        // pandas made it of a frame's index

	leaf     int
	physical format.Type
	// These definition levels say that a value is not null, and that a row's list is not empty.
	present, inList int
}

// columnsOf flattens a schema, which lists a tree depth first.
func columnsOf(schema []format.SchemaElement) (columns []Column, err error) {
	// walk takes one node. The names of the next `unnamed` levels are a list's own scaffolding.
	var walk func(c Column, unnamed, depth int) bool
	walk = func(c Column, unnamed, depth int) bool {
		if len(schema) == 0 || depth > maxDepth {
			return false
		}
		node := &schema[0]
		schema = schema[1:]
		if depth > 0 {
			c.descend(node, unnamed == 0)
		}
		if depth > 0 && node.NumChildren.V == 0 {
			if c.leaf, c.physical = len(columns), node.Type.V; c.Holds == "" {
				c.DType, c.Holds = dtypeOf(node)
			}
			columns = append(columns, c)
			return true
		}
		if unnamed = max(unnamed-1, 0); node.NumChildren.V > 1 {
			unnamed = 0
		} else if _, list := node.LogicalType.Value.(*format.ListType); list || converted(node, deprecated.List) {
			unnamed = 2
		}
		for range node.NumChildren.V {
			if !walk(c, unnamed, depth+1) {
				return false
			}
		}
		return true
	}
	if !walk(Column{}, 0, 0) || len(schema) > 0 {
		return nil, damaged("its schema is not a tree")
	}
	return columns, nil
}

// descend moves c from a node's parent to the node.
func (c *Column) descend(node *format.SchemaElement, named bool) {
	if named && c.Name != "" {
		c.Name += "."
	}
	if named {
		c.Name += strings.Clone(node.Name) // or it would keep the whole footer alive
	}
	if node.RepetitionType.V != format.Required {
		c.present++
	}
	if _, isMap := node.LogicalType.Value.(*format.MapType); isMap || converted(node, deprecated.Map) {
		c.Holds = "maps"
	}
	if node.RepetitionType.V == format.Repeated {
		if c.List {
			c.Holds = "lists of lists"
		}
		c.List, c.inList = true, c.present
	}
}

func converted(node *format.SchemaElement, to deprecated.ConvertedType) bool {
	return node.ConvertedType.Valid && node.ConvertedType.V == to
}

var (
	plainTypes = map[format.Type]shape.DType{
		format.Boolean: shape.Bool, format.Int32: shape.Int32, format.Int64: shape.Int64,
		format.Float: shape.Float32, format.Double: shape.Float64,
	}
	integerTypes = map[format.IntType]shape.DType{
		{BitWidth: 8}: shape.Uint8, {BitWidth: 8, IsSigned: true}: shape.Int8,
		{BitWidth: 16}: shape.Uint16, {BitWidth: 16, IsSigned: true}: shape.Int16,
		{BitWidth: 32}: shape.Uint32, {BitWidth: 32, IsSigned: true}: shape.Int32,
		{BitWidth: 64}: shape.Uint64, {BitWidth: 64, IsSigned: true}: shape.Int64,
	}
	convertedTypes = map[deprecated.ConvertedType]shape.DType{
		deprecated.Uint8: shape.Uint8, deprecated.Int8: shape.Int8, deprecated.Uint16: shape.Uint16, deprecated.Int16: shape.Int16,
		deprecated.Uint32: shape.Uint32, deprecated.Int32: shape.Int32, deprecated.Uint64: shape.Uint64, deprecated.Int64: shape.Int64,
	}
)

// dtypeOf returns the dtype of a leaf, or what it holds if it has none.
func dtypeOf(leaf *format.SchemaElement) (dtype shape.DType, holds string) {
	physical := leaf.Type.V
	switch logical := leaf.LogicalType.Value.(type) {
	case *format.Float16Type:
		if physical == format.FixedLenByteArray && leaf.TypeLength.V == 2 {
			return shape.Float16, ""
		}
	case *format.IntType:
		dtype = integerTypes[*logical]
	case *format.DecimalType:
		return 0, "decimals"
	case *format.NullType:
		return 0, onlyNulls
	case nil:
		if converted(leaf, deprecated.Decimal) {
			return 0, "decimals"
		} else if !leaf.ConvertedType.Valid && leaf.Type.Valid && plainTypes[physical] != 0 {
			return plainTypes[physical], ""
		}
		dtype = convertedTypes[leaf.ConvertedType.V]
	}
	switch {
	case dtype != 0 && (physical == format.Int32 && dtype.Size() <= 4 || physical == format.Int64 && dtype.Size() == 8):
		return dtype, ""
	case physical == format.ByteArray || physical == format.FixedLenByteArray:
		return 0, "text"
	default:
		return 0, "dates or times"
	}
}

// storedSize returns the bytes in a value as pages have it, with a byte for a bool.
func (c *Column) storedSize() int {
	if c.physical == format.Int32 {
		return 4
	}
	return c.DType.Size()
}

const onlyNulls = "only nulls"
