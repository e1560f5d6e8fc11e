package main

func Example() {
	main()
	// Output:
	// request: wrote entry 1
	// late holder: refused: a later holder has written
}
