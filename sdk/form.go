package sdk

import "strings"

// FormContentType is the Content-Type of a body from [Form.Encode].
const FormContentType = "application/x-www-form-urlencoded"

// Form holds the fields of a form, or the parameters of a query.
type Form map[string]string

// Encode returns the form as "a=1&b=2", in the order of its keys.
func (f Form) Encode() string {
	fields := sortedKeys(f)
	for i, key := range fields {
		fields[i] = Escape(key) + "=" + Escape(f[key])
	}
	return strings.Join(fields, "&")
}

// Escape makes text one segment of a URL's path, or one value of its query.
// Package net/url does the same, and adds 25 KB to a packed module.
func Escape(text string) string {
	const hex = "0123456789ABCDEF"
	escaped := make([]byte, 0, len(text))
	for _, b := range []byte(text) {
		if strings.IndexByte(alphanumeric+"-_.~", b) >= 0 {
			escaped = append(escaped, b)
		} else {
			escaped = append(escaped, '%', hex[b>>4], hex[b&0xf])
		}
	}
	return string(escaped)
}
