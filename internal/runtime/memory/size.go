package memory

import "reflect"

// SizeOf returns the bytes of text and data in the exported fields of value, which must have
// no cycle. It is close to the size of a large value in JSON, and allocates nothing like that.
func SizeOf(value any) int { return sizeOf(reflect.ValueOf(value)) }

func sizeOf(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		return sizeOf(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return v.Len()
		}
		for i := range v.Len() {
			size += sizeOf(v.Index(i))
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			size += sizeOf(key) + sizeOf(item)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanInterface() {
				size += sizeOf(field)
			}
		}
	default:
	}
	return size
}
