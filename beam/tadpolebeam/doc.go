// Package tadpolebeam runs Tadpole in Apache Beam pipelines.
//
//	parts := tadpolebeam.Read(s, tadpolebeam.ReadOptions{}, "gs://bucket/embeddings/*.npy")
//	fit := tadpolebeam.Summarize(s, parts, tadpole.SummaryOptions{Axes: []int{0}, Stats: tadpole.Mean})
//	tadpolebeam.Bitpack(s, parts, fit, "gs://bucket/codes/codes.npy", tadpole.BitpackOptions{})
//
// What moves between workers is a [Part], which names rows of a file, and the statistics. Each
// transform reads its part where it runs, so the data is never shuffled. A worker process opens one
// [tadpole.Engine], which uses a CUDA GPU if there is one and obeys TADPOLE_DEVICE.
//
// Paths go through Beam's filesystem layer: import the filesystems that you use, or beamx.
// Importing this package registers coders for *tadpole.Tensor, *tadpole.Summary and
// *batch.Statistics.
//
// The package imports Beam's Go SDK, tadpole, batch, tensorio and kernels/cuda.
package tadpolebeam
