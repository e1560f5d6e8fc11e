// Package plants shows that the checks can fail. It plants bugs in a copy of the
// product, with the go command's -overlay, and demands that each is caught. It
// consists of tests.
//
//	go test -v ./plants        # the main ones
//	go test -v ./plants -all
package plants
