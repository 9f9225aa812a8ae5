openapi: 3.0.3
info:
  title: Bookshop
  version: "1"
paths:
  /books:
    get:
      operationId: get_books
      summary: List a hundred books, about 100 KB
      responses:
        "200":
          description: The books
          content:
            application/json:
              schema: {type: object}
  /books/{id}:
    get:
      operationId: get_books_id
      summary: Read one book, about 1 KB
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: string}
        - name: currency
          in: query
          schema: {type: string}
      responses:
        "200":
          description: The book
          content:
            application/json:
              schema: {type: object}
