/* Decomposes a shuffle into the target's ops. The first of these that applies is taken:
 *
 *   1. Nothing, one lookup, or a slide.
 *   2. If all lanes are in the even or all in the odd runs of some length, pairs of sources are
 *      unzipped into one, and the search starts again. An unzip depends on no other detail of the
 *      pattern, so the taps of a strided window share it, and so do the results of a zip.
 *   3. Lanes that the target can move anywhere take a chain of lookup2, or blends and lookups.
 *   4. Narrower lanes take rounds. Each brings words into the groups that need them, and looks up
 *      bytes there.
 *
 * A word is 4 bytes, and a group is the bytes within which lookup_i8 works. */
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/ir/builder.h"

enum { MAX_BYTES = TPI_IR_MAX_VECTOR_BYTES, MAX_SOURCES = 64, WORD = 4 };
enum { NO_VALUE = -1, ANY = TPI_IR_ANY_LANE, FILL = TPI_IR_ZERO_LANE, ZERO_INDEX = 0x80 };

/* The lanes that are known: zeros, and those of constant sources. */
typedef struct {
    uint8_t bytes[MAX_BYTES]; /* in their places in the result, with 0 elsewhere */
    bool is_zero;
    const uint8_t *lane; /* that all of them equal, or NULL */
    int lane_bytes;
} fill;

typedef struct {
    tpi_ir_builder *ir;
    const fill *fill; /* NULL if no lane is FILL */
    uint64_t used;    /* the set of sources that a lane comes from */
    int lane_bytes, length;
    tpi_ir_value sources[MAX_SOURCES];
    int16_t from[MAX_BYTES]; /* MAX_BYTES * source + the offset in bytes, or ANY or FILL */
} shuffle;

static uint64_t bit(int n) { return UINT64_C(1) << n; }
static int first_of(uint64_t set) { return __builtin_ctzll(set); }
static bool is_single(uint64_t set) { return (set & (set - 1)) == 0; }
static int source_of(int from) { return (int)((unsigned)from / MAX_BYTES); }
static int offset_of(int from) { return from & (MAX_BYTES - 1); }
static bool comes_from(int from, uint64_t set) { return from >= 0 && set >> source_of(from) & 1; }

static tpi_ir_value with_immediate(const shuffle *s, tpi_ir_op op, tpi_ir_value a, tpi_ir_value b,
                                   int immediate) {
    return tpi_ir_add(s->ir, (tpi_ir_instruction){(int32_t)op, .immediate = (uint64_t)immediate,
                                                  .arguments = {a, b}});
}

/* ---- Patterns ---- */

/* Doubles the lanes' size, if they move in pairs. */
static bool widen(shuffle *s) {
    int16_t wide[MAX_BYTES / 2];
    if (s->lane_bytes == WORD) return false;
    for (int i = 0; i < s->length; i += 2) {
        const int low = s->from[i], high = s->from[i + 1];
        const int implied = high >= 0 ? high - s->lane_bytes : high;
        if (high >= 0 && !(high & s->lane_bytes)) return false;
        if (low >= 0 && low & s->lane_bytes) return false;
        if (low != ANY && high != ANY && low != implied) return false;
        wide[i / 2] = (int16_t)(low == ANY ? implied : low);
    }
    s->lane_bytes *= 2, s->length /= 2;
    memcpy(s->from, wide, (size_t)s->length * sizeof *wide);
    return true;
}

/* The bits in which any lane from these sources has another offset than its place in the result. */
static int movement(const shuffle *s, uint64_t sources) {
    int bits = 0;
    for (int i = 0; i < s->length; i++) {
        if (comes_from(s->from[i], sources)) bits |= offset_of(s->from[i]) ^ i * s->lane_bytes;
    }
    return bits;
}

/* Gives each used source the set of the offsets of its lanes. Returns whether two sets meet. */
static bool find_needs(const shuffle *s, uint64_t needs[MAX_SOURCES]) {
    uint64_t all = 0, shared = 0;
    for (uint64_t left = s->used; left; left &= left - 1) needs[first_of(left)] = 0;
    for (int i = 0; i < s->length; i++) {
        if (s->from[i] >= 0) needs[source_of(s->from[i])] |= bit(offset_of(s->from[i]));
    }
    for (uint64_t left = s->used; left; left &= left - 1)
        shared |= all & needs[first_of(left)], all |= needs[first_of(left)];
    return shared != 0;
}

/* Whether an op moves lanes of this size across the whole vector, and another merges them. */
static bool has_wide_lanes(const shuffle *s) {
    const tpi_ir_features *features = &s->ir->features;
    return features->has_lookup2 ? s->lane_bytes > 1 : features->has_blend && s->lane_bytes == WORD;
}

/* Equal lanes make a plain constant, which other shuffles share. */
static tpi_ir_value fill_value(const shuffle *s) {
    const fill *known = s->fill;
    if (!known) return tpi_ir_bits(s->ir, 0);
    if (!known->lane) return tpi_ir_vector(s->ir, known->bytes);
    uint64_t bits = 0;
    for (int i = 0; i < 8; i++) bits |= (uint64_t)known->lane[i & (known->lane_bytes - 1)] << 8 * i;
    return tpi_ir_bits(s->ir, bits);
}

/* ---- Lookups ---- */

/* Each lane from these sources is at its offset in `table`, and stays within its group. The other
 * lanes become 0. */
static tpi_ir_value look_up_bytes(const shuffle *s, tpi_ir_value table, uint64_t sources) {
    const int within_group = s->ir->features.group_bytes - 1;
    uint8_t indices[MAX_BYTES];
    memset(indices, ZERO_INDEX, sizeof indices);
    for (int i = 0; i < s->length; i++) {
        if (!comes_from(s->from[i], sources)) continue;
        for (int k = 0; k < s->lane_bytes; k++)
            indices[i * s->lane_bytes + k] = (uint8_t)((s->from[i] & within_group) + k);
    }
    return tpi_ir_binary(s->ir, TPI_IR_lookup_i8, table, tpi_ir_vector(s->ir, indices));
}

/* Indices for wide lanes. Those from `first` are in the first table, and those from `second` in the
 * second, which has the fill if that set is empty. The others stay where the first table has them.
 */
static tpi_ir_value indices_of(const shuffle *s, uint64_t first, uint64_t second) {
    const int shift = first_of((uint64_t)s->lane_bytes);
    uint8_t indices[MAX_BYTES] = {0};
    for (int i = 0; i < s->length; i++) {
        const int from = s->from[i], lane = offset_of(from) >> shift;
        indices[i << shift] = (uint8_t)(comes_from(from, first)    ? lane
                                        : comes_from(from, second) ? s->length + lane
                                        : from == FILL && !second  ? s->length + i
                                                                   : i);
    }
    return tpi_ir_vector(s->ir, indices);
}

/* Moves the wide lanes from these sources, each of which is at its offset in `table`. */
static tpi_ir_value look_up(const shuffle *s, tpi_ir_value table, uint64_t sources) {
    const int moved = movement(s, sources);
    if (!moved) return table;
    if (moved < s->ir->features.group_bytes) return look_up_bytes(s, table, sources);
    const tpi_ir_value indices = indices_of(s, sources, sources);
    return s->lane_bytes == WORD ? tpi_ir_binary(s->ir, TPI_IR_lookup_i32, table, indices)
                                 : tpi_ir_ternary(s->ir, TPI_IR_lookup2_i16, table, table, indices);
}

static tpi_ir_value merge(const shuffle *s, tpi_ir_value so_far, tpi_ir_value more) {
    return so_far == NO_VALUE ? more : tpi_ir_binary(s->ir, TPI_IR_or_bits, so_far, more);
}

static tpi_ir_value merge_fill(const shuffle *s, tpi_ir_value so_far) {
    if (!s->fill || s->fill->is_zero) return so_far;
    return merge(s, so_far, tpi_ir_vector(s->ir, s->fill->bytes));
}

/* No lane leaves its group. */
static tpi_ir_value by_byte_lookups(const shuffle *s) {
    tpi_ir_value result = NO_VALUE;
    for (uint64_t left = s->used; left; left &= left - 1)
        result = merge(s, result, look_up_bytes(s, s->sources[first_of(left)], left & -left));
    return merge_fill(s, result);
}

/* ---- Slides ---- */

static tpi_ir_value slide_words(const shuffle *s, const tpi_ir_value pair[2], int bytes) {
    if (bytes == s->ir->features.vector_bytes) return pair[1];
    return tpi_ir_slide(s->ir, pair[0], pair[1], bytes / WORD);
}

/* Returns the bytes by which all lanes slide, or else -1. */
static int find_slide(const shuffle *s, int sides[2]) {
    const int vector_bytes = s->ir->features.vector_bytes;
    int first = 0;
    while (s->from[first] < 0) first++;
    const int bytes = (s->from[first] - first * s->lane_bytes) & (vector_bytes - 1);
    sides[0] = sides[1] = ANY;
    for (int i = 0, at = bytes; i < s->length; i++, at += s->lane_bytes) {
        const int from = s->from[i];
        if (from == ANY) continue;
        if (from == FILL ? !s->fill || !s->fill->lane : (from ^ at) & (vector_bytes - 1)) return -1;
        int *side = &sides[at >= vector_bytes];
        const int source = from == FILL ? FILL : source_of(from);
        if (*side != ANY && *side != source) return -1;
        *side = source;
    }
    return bytes;
}

static tpi_ir_value slide(const shuffle *s, const int sides[2], int bytes) {
    tpi_ir_value pair[2];
    for (int k = 0; k < 2; k++) {
        const int side = sides[k] == ANY ? sides[!k] : sides[k];
        pair[k] = side == FILL ? fill_value(s) : s->sources[side];
    }
    const int group = s->ir->features.group_bytes, within = bytes & (group - 1);
    /* Of two groups, any slide first joins the inner ones, which the taps of a window share. */
    const bool has_two_groups = s->ir->features.vector_bytes == 2 * group;
    if ((has_two_groups ? within : bytes % WORD) == 0) return slide_words(s, pair, bytes);
    const tpi_ir_value low = slide_words(s, pair, bytes - within);
    const tpi_ir_value high = slide_words(s, pair, bytes - within + group);
    return with_immediate(s, TPI_IR_slide_i8, low, high, within);
}

/* Widens the lanes, and gives the result if that is cheap, or else NO_VALUE. A slide that is one
 * instruction comes before a lookup, since it needs no indices. */
static tpi_ir_value find_cheap(shuffle *s) {
    const tpi_ir_features *features = &s->ir->features;
    while (widen(s)) continue;
    int sides[2];
    const int bytes = find_slide(s, sides);
    const bool is_one_instruction = features->group_bytes == features->vector_bytes ||
                                    bytes % (features->has_lookup2 ? WORD : 16) == 0;
    if (bytes >= 0 && is_one_instruction) return slide(s, sides, bytes);
    if (is_single(s->used)) {
        if ((!s->fill || s->fill->is_zero) && movement(s, s->used) < features->group_bytes)
            return by_byte_lookups(s);
        if (!s->fill && has_wide_lanes(s))
            return look_up(s, s->sources[first_of(s->used)], s->used);
    }
    if (bytes < 0 || (features->has_lookup2 && has_wide_lanes(s))) return NO_VALUE;
    return slide(s, sides, bytes);
}

/* ---- Wide lanes ---- */

static tpi_ir_value by_lookup2(const shuffle *s) {
    const tpi_ir_op op = s->lane_bytes == WORD ? TPI_IR_lookup2_i32 : TPI_IR_lookup2_i16;
    tpi_ir_value result = s->sources[first_of(s->used)];
    uint64_t unplaced = s->used & -s->used;
    for (uint64_t left = s->used ^ unplaced; left; left &= left - 1, unplaced = 0) {
        const tpi_ir_value indices = indices_of(s, unplaced, left & -left);
        result = tpi_ir_ternary(s->ir, op, result, s->sources[first_of(left)], indices);
    }
    if (!s->fill) return result;
    const tpi_ir_value known = fill_value(s);
    return tpi_ir_ternary(s->ir, op, result, known, indices_of(s, unplaced, 0));
}

static tpi_ir_value blend(const shuffle *s, tpi_ir_value so_far, tpi_ir_value more, int lanes) {
    return so_far == NO_VALUE ? more : with_immediate(s, TPI_IR_blend_i32, so_far, more, lanes);
}

/* Sources whose lanes do not collide are blended first, and share a lookup. */
static tpi_ir_value by_blends(const shuffle *s) {
    uint16_t read[MAX_SOURCES] = {0}, written[MAX_SOURCES] = {0};
    uint64_t moving = 0;
    int filled = 0;
    for (int i = 0; i < s->length; i++) {
        filled |= (s->from[i] == FILL) << i;
        if (s->from[i] < 0) continue;
        const int source = source_of(s->from[i]), lane = offset_of(s->from[i]) / WORD;
        read[source] |= (uint16_t)bit(lane), written[source] |= (uint16_t)bit(i);
        if (lane != i) moving |= bit(source);
    }
    tpi_ir_value result = NO_VALUE;
    for (uint64_t left = s->used, members; left; left ^= members) {
        tpi_ir_value table = NO_VALUE;
        int taken = 0, placed = 0;
        members = 0;
        for (uint64_t next = left & moving ? left & moving : left & -left; next; next &= next - 1) {
            const int source = first_of(next);
            if (read[source] & taken) continue;
            table = blend(s, table, s->sources[source], read[source]);
            members |= bit(source), taken |= read[source], placed |= written[source];
        }
        result = blend(s, result, look_up(s, table, members), placed);
    }
    return filled ? blend(s, result, fill_value(s), filled) : result;
}

static tpi_ir_value move_wide_lanes(const shuffle *s) {
    return s->ir->features.has_lookup2 ? by_lookup2(s) : by_blends(s);
}

/* ---- Unzips ---- */

/* Where the byte at this offset goes, if its run is kept and each second run is dropped. */
static int unzipped(int offset, int run) { return (offset >> 1 & -run) | (offset & (run - 1)); }

/* The bytes within which an unzip works. Wide lanes may stay in their groups, since one lookup at
 * the end puts them in order. */
static int span_of(const shuffle *s, int run) {
    const tpi_ir_features *features = &s->ir->features;
    const bool stays =
        !features->has_lookup2 && s->lane_bytes == WORD && run < features->group_bytes;
    return stays ? features->group_bytes : features->vector_bytes;
}

/* The even or the odd runs of a, then those of b, within each span. */
static tpi_ir_value unzip(const shuffle *s, tpi_ir_value a, tpi_ir_value b, int run, bool is_odd) {
    static const int32_t across_groups[] = {0, 1, 4, 5, 2, 3, 6, 7};
    tpi_ir_builder *ir = s->ir;
    const int vector_bytes = ir->features.vector_bytes, group = ir->features.group_bytes;
    uint8_t indices[MAX_BYTES];
    if (run == 1 || (run == 2 && !ir->features.has_lookup2)) {
        /* Each 8 bytes become a word of even runs and a word of odd ones. */
        const uint64_t first = run == 1 ? 0x0705030106040200 : 0x0706030205040100;
        for (int at = 0; at < MAX_BYTES; at += 8) {
            const uint64_t eight = first + (uint64_t)(at & (group - 1)) * 0x0101010101010101;
            memcpy(indices + at, &eight, sizeof eight);
        }
        const tpi_ir_value order = tpi_ir_vector(ir, indices);
        a = tpi_ir_binary(ir, TPI_IR_lookup_i8, a, order);
        b = tpi_ir_binary(ir, TPI_IR_lookup_i8, b, order);
        run = WORD;
    }
    if (!ir->features.has_lookup2) {
        const tpi_ir_value runs =
            with_immediate(s, is_odd ? TPI_IR_odd_runs : TPI_IR_even_runs, a, b, run);
        if (run == group || span_of(s, run) == group) return runs;
        return tpi_ir_binary(ir, TPI_IR_lookup_i32, runs, tpi_ir_vector(ir, across_groups));
    }
    const int shift = run < WORD ? 1 : 2;
    memset(indices, 0, sizeof indices);
    for (int at = 0; at < vector_bytes; at += 1 << shift)
        indices[at] = (uint8_t)((at + (at & -run) + (is_odd ? run : 0)) >> shift);
    return tpi_ir_ternary(ir, run < WORD ? TPI_IR_lookup2_i16 : TPI_IR_lookup2_i32, a, b,
                          tpi_ir_vector(ir, indices));
}

/* The cheapest length of run for which these offsets are all in even or all in odd runs, or 0. */
static int choose_run(const shuffle *s, uint64_t offsets, bool *is_odd) {
    static const struct {
        int bytes;
        uint64_t odd;
    } runs[] = {{4, 0xf0f0f0f0f0f0f0f0},  {8, 0xff00ff00ff00ff00}, {16, 0xffff0000ffff0000},
                {32, 0xffffffff00000000}, {2, 0xcccccccccccccccc}, {1, 0xaaaaaaaaaaaaaaaa}};
    const tpi_ir_features *features = &s->ir->features;
    const int longest =
        features->group_bytes < features->vector_bytes ? features->vector_bytes / 2 : 8;
    for (size_t r = 0; r < TPI_COUNT(runs); r++) {
        const int bytes = runs[r].bytes;
        if (bytes < s->lane_bytes || bytes > longest) continue;
        *is_odd = offsets & runs[r].odd;
        if (!*is_odd || !(offsets & ~runs[r].odd)) return bytes;
    }
    return 0;
}

/* Returns whether that was possible, and worth it. */
static bool unzip_sources(shuffle *s) {
    if (is_single(s->used)) return false;
    uint64_t needs[MAX_SOURCES], paired = s->used, offsets = 0, seconds = 0;
    const bool collide = find_needs(s, needs);
    const int count = __builtin_popcountll(s->used);
    if (has_wide_lanes(s) && (s->ir->features.has_lookup2 ? count == 2 : !collide)) return false;
    if (count % 2) {
        /* A tap that is off the stride's grid takes a few lanes from one more source. In a tie,
         * the one that could slide in is left out. */
        const int first = first_of(paired), last = 63 - __builtin_clzll(paired);
        const bool slides_in = needs[first] >> (s->ir->features.vector_bytes - s->lane_bytes);
        const int surplus = __builtin_popcountll(needs[first]) - __builtin_popcountll(needs[last]);
        paired ^= bit(surplus < slides_in ? first : last);
    }
    for (uint64_t left = paired; left; left &= left - 1) offsets |= needs[first_of(left)];
    bool is_odd = false;
    const int run = choose_run(s, offsets, &is_odd);
    if (!run) return false;

    const int span = span_of(s, run);
    int16_t starts[MAX_SOURCES]; /* of what is left of each source */
    for (uint64_t left = paired; left; left &= left - 1) {
        const int a = first_of(left), b = first_of(left &= left - 1);
        s->sources[a] = unzip(s, s->sources[a], s->sources[b], run, is_odd);
        starts[a] = (int16_t)(a * MAX_BYTES);
        starts[b] = (int16_t)(starts[a] + span / 2);
        seconds |= bit(b);
    }
    for (int i = 0; i < s->length; i++) {
        const int from = s->from[i];
        if (comes_from(from, paired))
            s->from[i] = (int16_t)(starts[source_of(from)] + (offset_of(from) & -span) +
                                   unzipped(from & (span - 1), run));
    }
    s->used ^= seconds;
    return true;
}

/* Gives the result if it comes cheaply after any unzips, and else NO_VALUE. */
static tpi_ir_value reduce(shuffle *s) {
    tpi_ir_value result = find_cheap(s);
    while (result == NO_VALUE && unzip_sources(s)) result = find_cheap(s);
    return result;
}

/* ---- Narrow lanes across groups ---- */

enum { GROUP = 16, GROUP_WORDS = GROUP / WORD, MAX_GROUPS = MAX_BYTES / GROUP, MAX_ROUNDS = 8 };

/* The words that a group of the result takes bytes from, in order. */
typedef struct {
    int16_t words[GROUP];
    int count;
    int groups;    /* that they are in */
    bool is_dense; /* no group between those is left out */
} word_list;

static void list_words(const shuffle *s, const int16_t *from, int lanes, word_list *list) {
    int16_t *words = list->words;
    int count = 0;
    for (int i = 0; i < lanes; i++) {
        if (from[i] < 0) continue;
        const int16_t word = (int16_t)(from[i] & -WORD);
        int at = count;
        while (at > 0 && words[at - 1] > word) at--;
        if (at > 0 && words[at - 1] == word) continue;
        for (int k = count++; k > at; k--) words[k] = words[k - 1];
        words[at] = word;
    }
    list->count = count, list->groups = count > 0, list->is_dense = true;
    for (int w = 1; w < count; w++) {
        if ((words[w] ^ words[w - 1]) < GROUP) continue;
        list->groups++;
        list->is_dense &=
            ((words[w] - words[w - 1] - 1) & (s->ir->features.vector_bytes - 1)) < GROUP;
    }
}

/* The taps of a stride need the same groups but other words. So they share rounds that move whole
 * groups, and that is worth a few more rounds. */
static int count_rounds(const word_list *lists, int count) {
    int fewest = 0, whole = 0;
    bool is_dense = true;
    for (int g = 0; g < count; g++) {
        while (fewest * GROUP_WORDS < lists[g].count) fewest++;
        if (lists[g].groups > whole) whole = lists[g].groups;
        is_dense &= lists[g].is_dense;
    }
    return is_dense && whole < 2 * fewest ? whole : fewest;
}

/* Gives each word a slot, which counts GROUP_WORDS for each round. A word keeps its place in its
 * group if it can, and so do whole groups, since that may leave a round nothing to move. */
static void assign_slots(const word_list *list, int rounds, uint8_t *slots) {
    const int16_t *words = list->words;
    uint64_t taken = 0;
    for (int w = 0, round = -1; w < list->count; w++) {
        round += list->groups > rounds ? w % GROUP_WORDS == 0
                                       : w == 0 || (words[w] ^ words[w - 1]) >= GROUP;
        int place = words[w] / WORD % GROUP_WORDS;
        while (taken & bit(round * GROUP_WORDS + place)) place = (place + 1) % GROUP_WORDS;
        slots[w] = (uint8_t)(round * GROUP_WORDS + place);
        taken |= bit(slots[w]);
    }
}

static tpi_ir_value gather_words(shuffle s, const int16_t *from) {
    s.fill = NULL, s.used = 0, s.lane_bytes = WORD, s.length = s.ir->features.vector_bytes / WORD;
    for (int i = 0; i < s.length; i++) {
        s.from[i] = from[i];
        if (from[i] >= 0) s.used |= bit(source_of(from[i]));
    }
    const tpi_ir_value result = reduce(&s);
    return result == NO_VALUE ? move_wide_lanes(&s) : result;
}

/* The rounds' words become the sources of the shuffle, in which no lane then leaves its group. */
static void gather_rounds(shuffle *s) {
    const int groups = s->ir->features.vector_bytes / GROUP, lanes = GROUP / s->lane_bytes;
    word_list lists[MAX_GROUPS] = {0};
    for (int g = 0; g < groups; g++)
        list_words(s, &s->from[(ptrdiff_t)g * lanes], lanes, &lists[g]);
    const int rounds = count_rounds(lists, groups);
    int16_t from[MAX_ROUNDS][MAX_BYTES / WORD];
    memset(from, ANY, sizeof from);
    for (int g = 0; g < groups; g++) {
        const int16_t *words = lists[g].words;
        uint8_t slots[GROUP] = {0};
        assign_slots(&lists[g], rounds, slots);
        const bool is_whole = lists[g].is_dense && lists[g].groups <= rounds;
        for (int w = 0; w < lists[g].count; w++) {
            int16_t *group = &from[slots[w] / GROUP_WORDS][(ptrdiff_t)g * GROUP_WORDS];
            group[slots[w] % GROUP_WORDS] = words[w];
            for (int k = 0; is_whole && k < GROUP_WORDS; k++)
                group[k] = (int16_t)((words[w] & -GROUP) + k * WORD);
        }
        for (int i = g * lanes, w = 0; i < (g + 1) * lanes; i++) {
            if (s->from[i] < 0) continue;
            while (words[w] > s->from[i]) w--;
            while (words[w] + WORD <= s->from[i]) w++;
            const int round = slots[w] / GROUP_WORDS;
            const int place = g * GROUP_WORDS + slots[w] % GROUP_WORDS;
            s->from[i] = (int16_t)(round * MAX_BYTES + place * WORD + (s->from[i] & (WORD - 1)));
        }
    }
    tpi_ir_value gathered[MAX_ROUNDS];
    for (int r = 0; r < rounds; r++) gathered[r] = gather_words(*s, from[r]);
    for (int r = 0; r < rounds; r++) s->sources[r] = gathered[r];
    s->used = bit(rounds) - 1;
}

/* ---- The entry ---- */

static void add_to_fill(fill *known, int lane, const uint8_t *bytes, bool is_first) {
    uint8_t *place = &known->bytes[(ptrdiff_t)lane * known->lane_bytes];
    if (is_first) known->lane = place;
    for (int k = 0; k < known->lane_bytes; k++) {
        place[k] = bytes[k];
        known->is_zero &= bytes[k] == 0;
        if (known->lane && known->lane[k] != bytes[k]) known->lane = NULL;
    }
}

/* Returns the number under which the shuffle has this value, or FILL if it is a constant. */
static int add_source(shuffle *s, int number, tpi_ir_value value) {
    if (tpi_ir_is_constant((tpi_ir_op)s->ir->program.instructions[value].op)) return FILL;
    for (uint64_t left = s->used; left; left &= left - 1) {
        if (s->sources[first_of(left)] == value) return first_of(left);
    }
    s->sources[number] = value, s->used |= bit(number);
    return number;
}

static void read_lanes(shuffle *s, fill *known, const tpi_ir_value *sources, const int16_t *lanes) {
    const int shift = first_of((uint64_t)s->length);
    for (int i = 0, previous = -1, number = FILL; i < s->length; i++) {
        s->from[i] = lanes[i];
        if (lanes[i] == ANY) continue;
        tpi_ir_vector_bytes constant;
        const uint8_t *bytes = (const uint8_t[WORD]){0};
        if (lanes[i] >= 0) {
            const int source = lanes[i] >> shift;
            const int offset = (lanes[i] & (s->length - 1)) * s->lane_bytes;
            if (source != previous) number = add_source(s, source, sources[source]);
            previous = source;
            s->from[i] = (int16_t)(number == FILL ? FILL : number * MAX_BYTES + offset);
            if (number != FILL) continue;
            constant = tpi_ir_bytes_of(&s->ir->program, sources[source]);
            bytes = &constant.bytes[offset];
        }
        add_to_fill(known, i, bytes, !s->fill);
        s->fill = known;
    }
}

tpi_ir_value tpi_ir_shuffle(tpi_ir_builder *ir, int lane_bytes, const tpi_ir_value *sources,
                            const int16_t *lanes) {
    if (ir->has_failed) return 0;
    int16_t words[MAX_BYTES / WORD] = {0};
    if (lane_bytes > WORD) {
        for (int i = 0; i < ir->features.vector_bytes / WORD; i++)
            words[i] = (int16_t)(lanes[i / 2] < 0 ? lanes[i / 2] : 2 * lanes[i / 2] + i % 2);
        lanes = words, lane_bytes = WORD;
    }
    fill known = {.is_zero = true, .lane_bytes = lane_bytes};
    shuffle s = {ir, .lane_bytes = lane_bytes, ir->features.vector_bytes / lane_bytes};
    read_lanes(&s, &known, sources, lanes);
    if (!s.used) return fill_value(&s);
    const tpi_ir_value result = reduce(&s);
    if (result != NO_VALUE) return result;
    if (has_wide_lanes(&s)) return move_wide_lanes(&s);
    if (ir->features.group_bytes < ir->features.vector_bytes) gather_rounds(&s);
    return by_byte_lookups(&s);
}

tpi_ir_value tpi_ir_repeat_words(tpi_ir_builder *ir, tpi_ir_value words) {
    int16_t lanes[MAX_BYTES / WORD];
    for (int i = 0; i < MAX_BYTES / WORD; i++) lanes[i] = (int16_t)(i / 2);
    return tpi_ir_shuffle(ir, WORD, &words, lanes);
}

tpi_ir_value tpi_ir_pack_words(tpi_ir_builder *ir, tpi_ir_value repeated) {
    if (ir->has_failed) return 0;
    const tpi_ir_instruction in = ir->program.instructions[repeated];
    /* Equal instructions are one, so this tells whether the words were packed before. */
    if ((in.op == TPI_IR_lookup_i8 || in.op == TPI_IR_lookup_i32) &&
        tpi_ir_repeat_words(ir, in.arguments[0]) == repeated)
        return in.arguments[0];
    int16_t lanes[MAX_BYTES / WORD];
    for (int i = 0; i < MAX_BYTES / WORD; i++)
        lanes[i] = (int16_t)(2 * i % (ir->features.vector_bytes / WORD));
    return tpi_ir_shuffle(ir, WORD, &repeated, lanes);
}

tpi_ir_value tpi_ir_pick_words(tpi_ir_builder *ir, tpi_ir_value x, int lower, int upper) {
    int16_t lanes[MAX_BYTES / WORD];
    for (int i = 0; i < MAX_BYTES / WORD; i++) {
        const int half = i % 2 ? upper : lower;
        lanes[i] = (int16_t)(half < 0 ? half : i - i % 2 + half);
    }
    return tpi_ir_shuffle(ir, WORD, &x, lanes);
}
