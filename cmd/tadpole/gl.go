package main

import "github.com/tadpole/tadpole/kernels/gl"

func init() { drivers = append(drivers, gl.Driver()) }
