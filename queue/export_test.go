package queue

const MaxIdle = maxIdle

// WithSegmentSize makes segments small enough for a test to fill many.
func WithSegmentSize(n int) Option { return func(q *Queue) { q.segmentSize = n } }
