/* Names that look like syntax, as Graphviz and a JSON parser read them. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/require.h"
#include "tests/support/suite.h"

static char text[1 << 16];

/* Pipes the text through a command, in place. */
static void filter(const char *command) {
    char path[4096], line[8192];
    (void)snprintf(path, sizeof path, "%s/names-XXXXXX", getenv("TEST_TMPDIR"));
    FILE *file = fdopen(mkstemp(path), "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    (void)snprintf(line, sizeof line, "(%s) <'%s' 2>&1", command, path);
    FILE *output = popen(line, "r"); // NOLINT(cert-env33-c)
    cr_assert_not_null(output);
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    cr_assert_eq(pclose(output), 0, "%s: %s", command, text);
}

#define PYTHON "/usr/bin/python3 -X utf8 -c "

static void check_name(const char *name, const char *shown) {
    float x[4] = {0}, y[3];
    tp_graph *graph = create_graph();
    const tp_value in = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, 4}});
    const tp_value pool = tp_name(graph, tp_pool(graph, in, &(tp_pooling){.kernel = {2}}), name);
    const tp_binding bindings[] = {{in, x, .bytes = sizeof x},
                                   {tp_output(graph, pool, NULL), y, .bytes = sizeof y}};
    tp_plan *plan = must_compile(graph, &(tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN});
    char expected[512];
    (void)snprintf(expected, sizeof expected, "%%1 (%s)", shown);

    REQUIRE_OK(tp_plan_explain(plan, TP_EXPLAIN_GRAPHVIZ, text, sizeof text, NULL));
    filter("dot -Tsvg | " PYTHON
           "'import sys, xml.etree.ElementTree as tree; svg = tree.parse(sys.stdin);"
           "print(sum(g.get(\"class\") == \"node\" for g in svg.iter()), \"nodes\", "
           "*svg.getroot().itertext())'");
    cr_expect(strstr(text, "3 nodes") == text && strstr(text, expected), "%s", text);

    tp_trace *trace = NULL;
    REQUIRE_OK(tp_trace_start(test_device(), 0, &trace));
    REQUIRE_OK(tp_run(plan, bindings, 2));
    REQUIRE_OK(tp_trace_stop(trace));
    REQUIRE_OK(tp_trace_json(trace, text, sizeof text, NULL));
    filter(PYTHON "'import json, sys; events = json.load(sys.stdin)[\"traceEvents\"];"
                  "print(len(events), \"events\", *(event[\"name\"] for event in events))'");
    expected[strlen("%1 (") + 20] = '\0'; /* a span's name is short */
    cr_expect(strstr(text, "4 events") == text && strstr(text, expected), "%s", text);
    tp_trace_destroy(trace);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

Test(names, that_look_like_syntax_stay_text) {
    const char *names[] = {"\"];x->y[label=\"", "\"},{\"name\":\"", "a\\",
                           "\\N\\G\\l\\n",      "<b>&lt;&#65;</b>", "{a|<p>b}",
                           "%s%n%1$s",          "/*a*/#b//c",       "größe池😀"};
    for (size_t i = 0; i < COUNT_OF(names); i++) check_name(names[i], names[i]);
}

Test(names, show_what_xml_cannot_hold_as_numbers) {
    check_name("a\n\x1b[2J\x7f", "a\\x0a\\x1b[2J\\x7f");
    check_name("\xef\xbf\xbe\xef\xbf\xbf", "\\ufffe\\uffff");
}

Test(names, are_cut_between_characters) {
    static char name[100000], shown[256];
    memset(name, 'a', sizeof name - 1);
    for (int i = 0; i < 3; i++) name[253 + i] = "池"[i];
    check_name(name, memset(shown, 'a', 253));
}
