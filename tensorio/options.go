package tensorio

// Options are the settings for reading and writing. A format ignores those that are not its own.
type Options struct {
	// Columns picks the columns of a table, in order. The default is all of them.
	Columns []string
	// Durable has an output reach the disk before it takes its name, so that it is whole even after
	// a power cut.
	Durable bool
}
