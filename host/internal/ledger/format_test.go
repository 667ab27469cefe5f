package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/motley/motley/host/internal/guard"
)

// format1 is a ledger as the first release to have one wrote it. Every later one must read it.
const format1 = `{"version":1,"holder":"motley-0/ABCD2345","groups":[{"plugin":"acme","name":"w","orders":[{"name":"w-0123456789abcdef","at":"2026-01-02T03:04:05Z"}],` +
	`"owed":2,"owedSince":"2026-01-02T03:04:05Z","unfilled":5,"unfilledSince":"2026-01-02T03:04:05Z","raise":{"from":3,"to":5,"at":"2026-01-02T03:04:05Z"},"machines":[` +
	`{"id":"1","providerID":"acme://1","name":"a","evidence":"ordered","since":"2026-01-02T03:04:05Z","orderedFor":"w","neverListed":true,"missing":true},` +
	`{"id":"2","unexplained":true,"kept":{"rule":"evidence","cause":"no record","at":"2026-01-02T03:04:05Z"}},` +
	`{"id":"3","joined":true,"deletion":{"at":"2026-01-02T03:04:05Z","name":"c","wasDeleting":true,"drain":{"node":"c","uid":"u","taint":"t=1"},"inProgressAt":"2026-01-02T03:04:05Z","acceptedAt":"2026-01-02T03:04:05Z"}}],"members":"AQIDBAU=","disowned":"BQQDAgE="}],` +
	`"plugins":{"acme":{"fingerprint":"f","digest":"d","rejected":[{"fingerprint":"g","cause":"it respells"}]}},"nodes":{"cp":"2026-01-02T03:04:05Z"},` +
	`"abandoned":[{"node":"d","uid":"v","taint":"t=2"}],"outlived":[{"node":"e","uid":"w","taint":"t=3"}],"history":[{"at":"2026-01-02T03:04:05Z","action":"created","group":"w","machine":"a","reason":"r"}]}`

func TestFormat1OpensWhole(t *testing.T) {
	state, err := decode([]byte(format1 + "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if again, err := encode(state, state.Holder); err != nil || string(again) != format1 {
		t.Errorf("it came back as %s, %v", again, err)
	}
}

func TestUnusableLedgers(t *testing.T) {
	for data, want := range map[string]error{
		"":                                  nil,
		"\ufeff\r\n":                        nil,
		" \n":                               nil,
		format1[:100]:                       ErrDamaged,
		"{}":                                ErrDamaged,
		"null":                              ErrDamaged,
		"[]":                                ErrDamaged,
		"\x00\xff":                          ErrDamaged,
		strings.Repeat("[", largest+1):      ErrDamaged,
		`{"version":"1"}`:                   ErrDamaged,
		`{"version":2,"groups":"a string"}`: ErrNewer,
		strings.Replace(format1, `"ordered"`, `"guessed"`, 1):       ErrDamaged,
		strings.Replace(format1, `"id":"2"`, `"id":""`, 1):          ErrDamaged,
		strings.Replace(format1, `w-0123456789abcdef`, `../x y`, 1): ErrDamaged,
	} {
		if state, err := decode([]byte(data)); !errors.Is(err, want) || !reflect.DeepEqual(state, State{}) {
			t.Errorf("%.60q: got %+v, %v; want nothing and %v", data, state, err, want)
		}
	}
}

func TestAWildGroupCostsNoOtherItsRecords(t *testing.T) {
	wild := Group{Name: "wild"}
	for i := range 50_000 {
		wild.Machines = append(wild.Machines, Machine{ID: fmt.Sprint("acme://", i), Unexplained: true})
	}
	wild.Machines = append(wild.Machines, Machine{ID: "going", Deletion: &Deletion{At: time.Unix(1, 0)}})
	calm := Group{Name: "calm", Machines: []Machine{{ID: "new", Evidence: guard.Ordered}}, Orders: []Order{{Name: "next"}}}
	data, err := encode(State{Groups: []Group{wild, calm}}, "me")
	if err != nil {
		t.Fatal(err)
	}
	state, err := decode(data)
	if err != nil || state.Groups[0].Machines[0].ID != "going" || !reflect.DeepEqual(state.Groups[1], calm) {
		t.Errorf("got %.200v, %v", state.Groups, err)
	}
}

func TestAFileIsReplacedOnlyAsItWasRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", StateKey)
	_, first, firstErr := File(path).Load(t.Context())
	_, second, secondErr := File(path).Load(t.Context())
	if err := errors.Join(firstErr, secondErr, first([]byte("first"))); err != nil {
		t.Fatal(err)
	}
	err := second([]byte("second"))
	data, _ := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, ErrConflict) || string(data) != "first" || len(files) != 1 {
		t.Errorf("the second writer got %v, and left %q in %v", err, data, files)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(format1))
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := decode(data)
		if err != nil {
			if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
				t.Errorf("status could not explain %v", err)
			}
			return
		}
		if again, err := encode(state, "me"); err == nil {
			if _, err := decode(again); err != nil {
				t.Errorf("what it writes is unreadable: %v", err)
			}
		}
	})
}

func TestALedgerAsEditorsSaveIt(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(format1)
	for _, saved := range []string{"\ufeff" + format1 + "\r\n", wide} {
		state, err := decode([]byte(saved))
		if again, _ := encode(state, state.Holder); err != nil || string(again) != format1 {
			t.Errorf("%.20q came back as %.80s, %v", saved, again, err)
		}
	}
	for saved, place := range map[string]string{
		"{\r\n\"version\": 1,\r\n}": "line 3, column 1: invalid character '}'",
		"\n{\"holder\": 5}":         "line 2, column 12: ",
		"{":                         "line 1, column 1: unexpected end",
	} {
		if _, err := decode([]byte(saved)); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), place) {
			t.Errorf("%q gives %v, want %q", saved, err, place)
		}
	}
}
