"""Plain scripts reduce a 9 MB answer within the default 256 pages."""

import functools
import json
from collections import Counter

import pytest

from support.backend import Reply
from support.scripts import serve_shop


def flat(n):
    return {
        "id": n,
        "name": f"item {n}",
        "group": f"g{n % 7}",
        "stock": n * 7919 % 1000,
        "on": True,
    }


def nested(n):
    variants = [{"id": n * 10 + v, "colour": "walnut", "url": f"/variants/{v}"} for v in range(9)]
    return {**flat(n), "tags": ["oak", "é"], "notes": "Solid wood.\n" * 30, "variants": variants}


@functools.cache
def records(make):
    """As many as make 9 MB of compact JSON, and that JSON."""
    encode = functools.partial(json.dumps, separators=(",", ":"), ensure_ascii=False)
    items = [make(n) for n in range(9_200_000 // len(encode(make(50_000))))]
    text = encode(items).encode()
    assert 9_000_000 < len(text) < 10 << 20
    return items, text


@pytest.fixture(scope="module")
def shop(module_toolgate, module_backend):
    # The time is for unoptimised builds on busy machines.
    plan = {"limits": {"timeoutMs": 120_000}, "backendTimeout": 30_000}
    return serve_shop(module_toolgate, module_backend, **plan).client()


def answer_with(backend, body):
    backend.on("/items", Reply(body, headers={"Content-Type": "application/json"}))


REDUCTIONS = {
    "filter, map and sum": (
        """const odd = items.filter(i => i.stock % 2), stocks = items.map(i => i.stock);
        return [odd.reduce((t, i) => t + i.stock, 0), Math.max(...stocks), odd.at(-1)]""",
        lambda items: [
            sum(i["stock"] for i in items if i["stock"] % 2),
            max(i["stock"] for i in items),
            [i for i in items if i["stock"] % 2][-1],
        ],
    ),
    "group": (
        """const groups = {};
        for (const item of items) (groups[item.group] ??= []).push(item);
        return Object.fromEntries(Object.entries(groups).map(([k, all]) => [k, all.length]))""",
        lambda items: Counter(i["group"] for i in items),
    ),
    "sort": (
        "return items.sort((a, b) => b.stock - a.stock).slice(0, 5).map(i => i.name)",
        lambda items: [i["name"] for i in sorted(items, key=lambda i: -i["stock"])[:5]],
    ),
}


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(("make", "key"), [(flat, ""), (nested, "items")])
def test_a_large_answer_is_reduced(shop, module_backend, make, key, reduction):
    (items, text), (code, expected) = records(make), REDUCTIONS[reduction]
    answer_with(module_backend, b'{"items":%b}' % text if key else text)
    read = f"const items = api.get_items().content{key and '.' + key};"
    assert shop.execute(read + code).json() == expected(items)


def test_every_nested_value_can_be_visited_and_every_record_changed(shop, module_backend):
    items, text = records(nested)
    answer_with(module_backend, text)
    code = """const items = api.get_items().content;
        for (const item of items) item.total = item.variants.reduce((t, v) => t + v.id, 0);
        return items.reduce((t, item) => t + item.total, 0)"""
    assert shop.execute(code).json() == sum(v["id"] for i in items for v in i["variants"])


def test_every_record_can_be_spread_into_a_new_one(shop, module_backend):
    items = [
        {**flat(n), "email": f"user{n}@example.com", "city": f"c{n}" * 5} for n in range(62_000)
    ]
    answer_with(module_backend, json.dumps(items).encode())
    code = """const items = api.get_items().content.map(i => ({...i, twice: 2 * i.stock}));
        return items.filter(i => i.twice > 1000).at(-1)"""
    last = [i for i in items if i["stock"] > 500][-1]
    assert shop.execute(code).json() == {**last, "twice": 2 * last["stock"]}


def test_a_large_text_fits(shop, module_backend):
    module_backend.on("/items", "1,café\n" * 1_100_000)
    assert shop.execute("api.get_items().content.length").json() == 7_700_000


def test_returning_the_whole_answer_says_what_to_leave_out(shop, module_backend):
    items, text = records(nested)
    answer_with(module_backend, text)
    error = shop.execute("api.get_items().content").error
    assert f"has {len(text.decode())} characters" in error
    assert f"It is an array of {len(items)} items. Largest in result[]: variants (" in error
