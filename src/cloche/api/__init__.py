"""The HTTP server: a shared base, our own routes in `native`, and one folder for each vendor's dialect.

A dialect is a `dialect.Dialect`, listed in `app.py`. What its routes need is in:

- `routing`: routers that check the key and the JSON first, and the `Tenant` and `TheEngine` parameters;
- `paging`: the page that was asked for, held to a size;
- `replies`: JSON replies and server-sent events;
- `bridge`: long synchronous work as a folded or streamed reply, cancelled when the client leaves;
- `express`: a cheaper way to a route that is called very often;
- `results`: a result as a JSON value, and notices as stderr, for APIs that only run code;
- `uploads`, `downloads`: files in and out, in bounded memory;
- `fields`, `attachments`, `replayed`: the parts of a request, its files, and the runs in a history that it replays;
- `printed`: an execution's output as text;
- `versions`: named things with numbered versions.

A route that only reads or writes the store is a plain `def`, which runs in a thread.
"""
