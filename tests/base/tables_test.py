#!/usr/bin/python3
"""Each type and each elementwise op in the header has one row in the tables, under its name."""

import re
import unittest
from pathlib import Path

HEADER = Path("include/tilepool.h").read_text()


def enumerators(enum):
    body = re.search(r"\{([^{}]*)\} " + enum + ";", HEADER)[1]
    return re.findall(r"^    (TP_\w+)", body, re.M)


def rows(file, table):
    body = re.search(table + r"\[\] = \{(.*?)^\};", Path(file).read_text(), re.M | re.S)[1]
    return re.findall(r'(TP_\w+).*?"(\w+)"', body)


class Tables(unittest.TestCase):
    def check(self, enum, file, table):
        named = [(each, re.sub("^TP_(TYPE_)?", "", each).lower()) for each in enumerators(enum)]
        self.assertTrue(named)
        self.assertEqual(rows(file, table), named)

    def test_types(self):
        self.check("tp_type", "tables/types.h", "tpi_types")

    def test_eltwise_ops(self):
        self.check("tp_eltwise_op", "tables/elementwise.h", "tpi_eltwise_ops")

    def test_binary_ops(self):
        self.check("tp_binary_op", "tables/elementwise.h", "tpi_binary_ops")


if __name__ == "__main__":
    unittest.main()
