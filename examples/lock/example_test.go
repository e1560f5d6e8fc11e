package main

func Example() {
	main()
	// Output: writing the report; it has a fencing token: true
}
