package wire

// The body of a multi or multiRead, in both directions, is a series of entries
//
//	type:i32 done:bool err:i32 body
//
// that ends with (-1, true, -1). A failed entry of a reply has type -1, and its
// code again as its body.

func appendMultiHeader(b []byte, op Op, done bool, code Code) []byte {
	return AppendInt32(AppendBool(AppendInt32(b, int32(op)), done), int32(code))
}

func (d *Decoder) multiHeader() (op Op, done bool, code Code) {
	return Op(d.Int32()), d.Bool(), Code(d.Int32())
}

// AppendMultiEntry starts a successful entry of a multi reply. The body of op's reply follows it.
func AppendMultiEntry(b []byte, op Op) []byte { return appendMultiHeader(b, op, false, OK) }

// AppendMultiError appends a whole failed entry of a multi reply.
func AppendMultiError(b []byte, code Code) []byte {
	return AppendInt32(appendMultiHeader(b, OpError, false, code), int32(code))
}

// AppendMultiEnd appends the marker that ends a multi.
func AppendMultiEnd(b []byte) []byte { return appendMultiHeader(b, OpError, true, -1) }
