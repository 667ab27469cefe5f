package main

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/motley/motley/test/sim/awssim"
)

func TestParserAgreesWithEncodingXML(t *testing.T) {
	type reply struct {
		XMLName xml.Name `xml:"http://example.com/doc/ Reply"`
		Nested  []string `xml:"Inner>Values>member"`
		Values  []string `xml:"Values>member"`
	}
	texts := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("a &<>\"';#x1/\n\té€"))))
	rapid.Check(t, func(r *rapid.T) {
		want := reply{Nested: texts.Draw(r, "nested"), Values: append(texts.Draw(r, "values"), "last")}
		document, err := xml.MarshalIndent(want, "", rapid.SampledFrom([]string{"", " "}).Draw(r, "indent"))
		equal(t, err, nil)
		root, err := parseXML(xml.Header + string(document))
		equal(t, err, nil)
		equal(t, root.texts("Values"), want.Values)
		if _, err := parseXML(string(document[:rapid.IntRange(0, len(document)-1).Draw(r, "cut")])); err == nil {
			r.Fatal("a cut document passed")
		}
	})
}

func TestParserReadsWhatOnlyAWSWrites(t *testing.T) {
	root, err := parseXML(`<R><Empty/><Spaced /><Text>&quot;a&apos;</Text></R>`)
	equal(t, []any{err, root.at("Spaced") != nil, root.text("Text"), root.text("Absent", "Child")}, []any{nil, true, `"a'`, ""})
	for bad := range strings.FieldsSeq(`<a></b> </a> <> <a><![CDATA[x]]></a> text`) {
		if _, err := parseXML(bad); err == nil {
			t.Errorf("%s passed", bad)
		}
	}
}

func BenchmarkParseThousandInstances(b *testing.B) {
	cloud := awssim.New("eu-west-1", time.Now)
	cloud.AddGroup(awssim.Group{Name: "g", Max: 1000, Desired: 1000})
	reply := httptest.NewRecorder()
	cloud.Unsigned().ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("Action=DescribeAutoScalingGroups&Version=2011-01-01")))
	for name, parse := range map[string]func() error{
		"parseXML": func() error {
			_, err := parseXML(reply.Body.String())
			return err
		},
		"encoding/xml": func() error { return xml.Unmarshal(reply.Body.Bytes(), &struct{}{}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(reply.Body.Len()))
			for b.Loop() {
				if err := parse(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
