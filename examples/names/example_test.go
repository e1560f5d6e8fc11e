package main

func Example() {
	main()
	// Output:
	// worker-0000000001 has worker id 0
	// worker-0000000002 has worker id 1
	// worker-0000000003 has worker id 2
	// the second worker stops, and another starts
	// worker-0000000004 has worker id 1
	// the last order is number 6
	// worker-0000000001 at 127.0.0.1:9000 got 2
	// worker-0000000003 at 127.0.0.1:9002 got 2
	// worker-0000000004 at 127.0.0.1:9001 got 2
}
