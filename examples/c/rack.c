// A plugin in C, without a library: it claims rack://ROW/SLOT.
// ../README.md says how to build it, and docs/reference/abi.md what the imports do.

typedef unsigned long long u64;

#define IMPORT(name) __attribute__((import_module("extism:host/env"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))

IMPORT(input_length) u64 input_length(void);
IMPORT(input_load_u8) int input_load_u8(u64 offset);
IMPORT(alloc) u64 alloc(u64 size);
IMPORT(store_u8) void store_u8(u64 address, int byte);
IMPORT(output_set) void output_set(u64 address, u64 size);

#define PREFIX "rack://"
#define PROVIDER_ID_KEY "\"providerID\""
#define LENGTH(literal) (sizeof literal - 1)

// The answer is built in a block of the host's.
enum { LONGEST_PLACE = 64, LONGEST_ANSWER = 256 };
static u64 answer, answer_size;

static void begin(void) { answer = alloc(LONGEST_ANSWER), answer_size = 0; }
static void put(int byte) { store_u8(answer + answer_size++, byte); }

static void say(const char *text) {
	while (*text) put(*text++);
}

static int end(const char *text) {
	say(text);
	output_set(answer, answer_size);
	return 0;
}

// A load past the end would trap.
static int input(u64 at) { return at < input_length() ? input_load_u8(at) : 0; }

static int input_has(u64 at, const char *text) {
	while (*text)
		if (input(at++) != *text++) return 0;
	return 1;
}

// Returns the offset after the JSON string that opens at this one.
static u64 after_string(u64 at) {
	for (at++; input(at) && input(at) != '"'; at++)
		if (input(at) == '\\') at++;
	return at + 1;
}

// Returns the offset of the provider ID's first character, or 0. A label may have the same key, hence the depth.
static u64 find_provider_id(void) {
	int depth = 0;
	for (u64 at = 0; input(at);) {
		if (depth == 1 && input_has(at, PROVIDER_ID_KEY ":\"")) return at + LENGTH(PROVIDER_ID_KEY ":\"");
		depth += (input(at) == '{') - (input(at) == '}');
		at = input(at) == '"' ? after_string(at) : at + 1;
	}
	return 0;
}

// None of these needs an escape in JSON.
static int in_place(int c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '/'; }

EXPORT(describe) int describe(void) {
	begin();
	return end("{\"abi\":1,\"name\":\"rack\",\"version\":\"0.1.0\",\"prefixes\":[\"" PREFIX "\"]}");
}

EXPORT(claim) int claim(void) {
	u64 id = find_provider_id(), place = id + LENGTH(PREFIX), size = 0;
	while (size < LONGEST_PLACE && in_place(input(place + size))) size++;

	begin();
	if (!id || !input_has(id, PREFIX) || !size || input(place + size) != '"') return end("{\"claimed\":false}");
	say("{\"claimed\":true,\"reason\":\"the machine in rack ");
	for (u64 i = 0; i < size; i++) put(input(place + i));
	return end("\"}");
}
