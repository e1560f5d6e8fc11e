package main

func Example() {
	main()
	// Output:
	// rendered: [about flaky home]
	// gave up on: corrupt
}
