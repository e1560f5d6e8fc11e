package main

func Example() {
	main()
	// Output:
	// master-1 is active and assigns 4 regions: map[a-f:worker-1 g-m:worker-2 n-s:worker-3 t-z:worker-1]
	// worker-1 stops
	// master-1 is active and assigns 2 regions: map[a-f:worker-2 g-m:worker-2 n-s:worker-3 t-z:worker-3]
	// master-1 stops
	// master-2 is active and assigns 0 regions: map[a-f:worker-2 g-m:worker-2 n-s:worker-3 t-z:worker-3]
	// worker-2 stops
	// master-2 is active and assigns 2 regions: map[a-f:worker-3 g-m:worker-3 n-s:worker-3 t-z:worker-3]
}
