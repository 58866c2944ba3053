package main

import "github.com/tadpole/tadpole/kernels/cuda"

func init() { drivers = append(drivers, cuda.Driver()) }
