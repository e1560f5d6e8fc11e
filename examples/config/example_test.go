package main

func Example() {
	main()
	// Output:
	// using {Rate:100 Burst:10}
	// using {Rate:200 Burst:10}
	// keeping {Rate:200 Burst:10}: config /shop/config/limits: invalid value: rate must be positive
	// using {Rate:500 Burst:50}
	// using {Rate:100 Burst:10}
}
