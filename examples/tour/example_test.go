package main

func Example() {
	main()
	// Output:
	// Three servers are up.
	// Worker 1 holds the lock.
	// Worker 2 finds it taken.
	//
	// The leading server goes down.
	// Another server leads, and worker 1 still holds the lock.
	//
	// Worker 1 is cut off from every server, and worker 2 waits.
	// Worker 2 holds the lock.
	// Worker 1 had been told to stop: true
	// The fencing token rose: true
}
