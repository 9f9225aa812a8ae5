"""A library's catalogue, served by graphql-core through the recording backend."""

from typing import Any

from graphql import GraphQLError, NoSchemaIntrospectionCustomRule, build_schema, graphql_sync
from graphql import parse as parse_query
from graphql import validate as validate_query

from .backend import Reply, Request

SDL = '''
scalar JSON
scalar DateTime
scalar Money
enum Genre { NOVEL HISTORY }
interface Node { id: ID! }
union Hit = Book | Author
input Filter { title: String, genres: [Genre!], and: [Filter!], not: Filter, since: DateTime }
input BookInput { title: String!, note: String, authorId: ID, tags: [String!], extra: JSON }

type Author implements Node { id: ID!, name: String!, title: String, books: [Book!]! }
type Review { stars: Int!, text: String }
type PageInfo { hasNextPage: Boolean!, endCursor: String }
type ReviewEdge { cursor: String!, node: Review! }
type ReviewConnection { totalCount: Int!, pageInfo: PageInfo!, edges: [ReviewEdge!]! }
type Book implements Node {
  id: ID!
  title: String!
  genre: Genre
  author: Author!
  reviews(first: Int, minStars: Int): ReviewConnection!
}
type Shelf { label: String!, lock: String }
type Payload { book: Book, query: Query }

type Query {
  """One book, by its id."""
  book(id: ID!): Book
  # Books and authors
  # that match.
  search(text: String!): [Hit!]!
  node(id: ID!): Node
  reviews(first: Int, after: String, last: Int, before: String): ReviewConnection!
  echo(filter: Filter, numbers: [Int!], any: JSON, price: Money, limit: Int = 7): JSON
  shelf: Shelf
  secret: String @deprecated
  stock: Int
}
type Mutation { addBook(input: BookInput!): Payload, stock(count: Int!): Int }
type Subscription { bookAdded: Book }
'''
SCHEMA = build_schema(SDL)


def reviews(_: Any, first: int | None = None, minStars: int = 0, **__: Any) -> dict[str, Any]:
    if first is None:
        raise GraphQLError("give `first`")
    found = [n for n in range(50) if n % 5 + 1 >= minStars]
    edges = [{"cursor": str(n), "node": {"stars": n % 5 + 1}} for n in found[:first]]
    more = {"hasNextPage": len(found) > first}
    return {"totalCount": len(found), "pageInfo": more, "edges": edges}


def locked(_: Any) -> str:
    raise GraphQLError("the lock is private", extensions={"code": "FORBIDDEN"})


AUTHOR: dict[str, Any] = {"__typename": "Author", "id": "a1", "name": "Hugo", "title": "M."}
BOOK = {"__typename": "Book", "id": "7", "title": "Les Misérables", "genre": "NOVEL"}
BOOK = {**BOOK, "author": AUTHOR, "reviews": reviews}
AUTHOR["books"] = [BOOK]
ROOT: dict[str, Any] = {
    "book": lambda _, id: BOOK if id == "7" else None,
    "search": lambda _, text: [BOOK, AUTHOR],
    "node": lambda _, id: AUTHOR,
    "reviews": reviews,
    "echo": lambda _, **given: given,
    "shelf": {"label": "x" * 40_000, "lock": locked},
    "secret": "hush",
    "stock": lambda _, count=3: count,
    "addBook": lambda _, input: {"book": {**BOOK, **input}, "query": ROOT},
}


def answer(request: Request) -> Any:
    if request.method != "POST":
        return Reply({"errors": [{"message": "Must provide a query"}]}, 400)
    body = request.json()
    return graphql_sync(SCHEMA, body["query"], ROOT, variable_values=body["variables"]).formatted


def answer_without_introspection(request: Request) -> Any:
    if request.method != "POST":
        return Reply("<html>An explorer</html>")
    rules = [NoSchemaIntrospectionCustomRule]
    errors = validate_query(SCHEMA, parse_query(request.json()["query"]), rules)
    return Reply({"errors": [error.formatted for error in errors]}, 400)
