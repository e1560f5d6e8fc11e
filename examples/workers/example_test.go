package main

func Example() {
	main()
	// Unordered output:
	// worker-1 led a round
	// worker-2 led a round
	// worker-3 led a round
}
