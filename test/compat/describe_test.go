package compat

import (
	"fmt"
	"reflect"
	"strings"
)

// describe prints a request, a reply or a list of them without the fields that
// are zero. Null data is left out and empty data is not, so the two differ.
func describe[T any](v T) string { return describeValue(reflect.ValueOf(v)) }

func describeValue(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return describeValue(v.Elem())
	case reflect.String:
		return fmt.Sprintf("%q", v)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				parts = append(parts, field.Name+":"+describeValue(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[[]byte]() {
			return fmt.Sprintf("%q", v)
		}
		for _, item := range v.Seq2() {
			parts = append(parts, describeValue(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return fmt.Sprint(v)
}
