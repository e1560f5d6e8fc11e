openapi: 3.0.3
info:
  title: paddock
  version: "1"
  description: |
    Znodes, sessions, watches and administration over HTTP, under the ACLs and limits of the ZooKeeper protocol.
    Zxids and session ids exceed 2^53, so JSON carries them as decimal strings. An unknown query parameter or JSON
    field is an error.
security: [{}, {basic: []}]
paths:
  /v1/nodes/{path}:
    parameters: [{$ref: "#/components/parameters/path"}, {$ref: "#/components/parameters/session"}]
    post:
      operationId: create
      summary: Create a node, with the body as its data
      parameters:
        - {name: sequential, in: query, allowEmptyValue: true, schema: {type: boolean}, description: Append a number to the name}
        - {name: ephemeral, in: query, allowEmptyValue: true, schema: {type: boolean}, description: Delete it when the session in Paddock-Session ends}
        - {name: container, in: query, allowEmptyValue: true, schema: {type: boolean}, description: Delete it after its last child has gone}
        - {name: ttl, in: query, schema: {$ref: "#/components/schemas/Duration"}, description: Delete it once childless and unchanged for this long}
        - {name: parents, in: query, allowEmptyValue: true, schema: {type: boolean}, description: "Create missing parents too, with the same ACL"}
        - {name: acl, in: query, schema: {$ref: "#/components/schemas/Entries"}, description: "Default: world:anyone:cdrwa"}
      requestBody: {$ref: "#/components/requestBodies/Data"}
      responses:
        "201":
          description: The node, under the name that was made
          headers:
            Location: {required: true, schema: {type: string}}
            ETag: {$ref: "#/components/headers/ETag"}
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        "404": {$ref: "#/components/responses/NoNode"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: getData
      summary: Read a node's data
      parameters:
        - {$ref: "#/components/parameters/sync"}
        - {name: format, in: query, schema: {type: string, enum: [json]}, description: "The same as Accept: application/json"}
      responses:
        "200":
          description: The raw bytes or, on request, JSON
          headers: &stat
            ETag: {$ref: "#/components/headers/ETag"}
            Paddock-Zxid: {$ref: "#/components/headers/Number"}
            Paddock-Czxid: {$ref: "#/components/headers/Number"}
            Paddock-Mzxid: {$ref: "#/components/headers/Number"}
            Paddock-Pzxid: {$ref: "#/components/headers/Number"}
            Paddock-Ctime: {$ref: "#/components/headers/Number"}
            Paddock-Mtime: {$ref: "#/components/headers/Number"}
            Paddock-Version: {$ref: "#/components/headers/Number"}
            Paddock-Cversion: {$ref: "#/components/headers/Number"}
            Paddock-Aversion: {$ref: "#/components/headers/Number"}
            Paddock-Ephemeral-Owner: {$ref: "#/components/headers/Number"}
            Paddock-Data-Length: {$ref: "#/components/headers/Number"}
            Paddock-Num-Children: {$ref: "#/components/headers/Number"}
          content:
            application/octet-stream: {schema: {type: string, format: binary}}
            application/json: {schema: {$ref: "#/components/schemas/Node"}}
        "404": {$ref: "#/components/responses/NoNode"}
        default: {$ref: "#/components/responses/Error"}
    head:
      operationId: exists
      summary: Read a node's Stat
      parameters: [{$ref: "#/components/parameters/sync"}]
      responses:
        "200": {description: The node exists, headers: *stat}
        "404": {description: It does not}
        default: {description: Another failure}
    put:
      operationId: setData
      summary: Replace a node's data with the body
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      requestBody: {$ref: "#/components/requestBodies/Data"}
      responses:
        "200":
          description: The node after the write
          headers: *stat
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}
        "404": {$ref: "#/components/responses/NoNode"}
        "412": {$ref: "#/components/responses/BadVersion"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: delete
      summary: Delete a node that has no children
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      responses:
        "204": {description: Deleted}
        "404": {$ref: "#/components/responses/NoNode"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/BadVersion"}
        default: {$ref: "#/components/responses/Error"}
  /v1/children/{path}:
    parameters: [{$ref: "#/components/parameters/path"}, {$ref: "#/components/parameters/session"}]
    get:
      operationId: getChildren
      summary: List a node's children
      parameters: [{$ref: "#/components/parameters/sync"}]
      responses:
        "200":
          description: Their names, sorted, and the node's Stat
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [children, stat]
                properties:
                  children: {type: array, items: {type: string}}
                  stat: {$ref: "#/components/schemas/Stat"}
        "404": {$ref: "#/components/responses/NoNode"}
        default: {$ref: "#/components/responses/Error"}
  /v1/acl/{path}:
    parameters: [{$ref: "#/components/parameters/path"}, {$ref: "#/components/parameters/session"}]
    get:
      operationId: getACL
      summary: Read a node's ACL
      parameters: [{$ref: "#/components/parameters/sync"}]
      responses:
        "200":
          description: The ACL, with an ETag of its own
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/ACL"}}}
        "404": {$ref: "#/components/responses/NoNode"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setACL
      summary: Replace a node's ACL
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ACL"}}}}
      responses:
        "204": {description: Replaced, headers: {ETag: {$ref: "#/components/headers/ETag"}}}
        "412": {$ref: "#/components/responses/BadVersion"}
        default: {$ref: "#/components/responses/Error"}
  /v1/transaction:
    post:
      operationId: transact
      summary: Carry out all of the ops or none
      parameters: [{$ref: "#/components/parameters/session"}]
      requestBody: {required: true, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Op"}}}}}
      responses:
        "200":
          description: A result for each op. Those of delete and check have only a path
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [results]
                properties: {results: {type: array, items: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/sync:
    post:
      operationId: sync
      summary: Wait until this member has every write acknowledged before the call
      responses:
        "200":
          description: The zxid that it has reached
          content:
            application/json:
              schema: {type: object, additionalProperties: false, required: [zxid], properties: {zxid: {$ref: "#/components/schemas/Int64"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/watch/{path}:
    get:
      operationId: watch
      summary: Stream changes as server-sent events
      parameters:
        - {$ref: "#/components/parameters/path"}
        - {name: recursive, in: query, allowEmptyValue: true, schema: {type: boolean}, description: Watch the whole subtree}
      responses:
        "200":
          description: Each event's data is an Event. The first is ready; after it the stream ends rather than skip a change
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/session:
    post:
      operationId: openSession
      summary: Open a session
      parameters: [{name: timeout, in: query, schema: {$ref: "#/components/schemas/Duration"}, description: "Default: 15s"}]
      responses:
        "201": {description: The session with its token, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: heartbeat
      summary: Renew a session
      parameters: [{$ref: "#/components/parameters/requiredSession"}]
      responses:
        "204": {description: A majority has renewed it}
        "410": {$ref: "#/components/responses/SessionExpired"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: closeSession
      summary: End a session and delete its ephemeral nodes
      parameters: [{$ref: "#/components/parameters/requiredSession"}]
      responses:
        "204": {description: Ended}
        "410": {$ref: "#/components/responses/SessionExpired"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions:
    get:
      operationId: listSessions
      summary: List the ensemble's newest 1,000 sessions
      responses:
        "200":
          description: The sessions, newest first
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [total, sessions]
                properties:
                  total: {type: integer}
                  sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      summary: Ask every member for its state
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /v1/stats:
    get:
      operationId: stats
      summary: The figures that the dashboard shows
      responses:
        "200": {description: This member's figures, content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/admin/members:
    post:
      operationId: addMember
      summary: Add a member, or change one's address or role
      security: [{basic: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [line], properties: {line: {type: string, example: "server.4=zk4.example.com:2888:3888"}}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /v1/admin/members/{id}:
    delete:
      operationId: removeMember
      summary: Remove a member
      security: [{basic: []}]
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /v1/admin/leader:
    post:
      operationId: handOver
      summary: Hand leadership to a voter
      security: [{basic: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {id: {type: integer, description: 0 picks the one that is most up to date}}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /v1/admin/backup:
    get:
      operationId: backup
      summary: Take a consistent copy of the tree
      security: [{basic: []}]
      responses:
        "200": {description: The file that paddock restore reads, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: healthy
      summary: Whether the process works
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      operationId: ready
      summary: Whether this member serves clients
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200": {$ref: "#/components/responses/Text"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: "A digest identity. The super user, or the user paddock with the server's secret, is an administrator"}
  parameters:
    path: {name: path, in: path, required: true, schema: {type: string}, description: "The node's path without its first slash. Other slashes may be escaped or not"}
    sync: {name: sync, in: query, allowEmptyValue: true, schema: {type: boolean}, description: "Sync first, which makes the read linearizable"}
    ifMatch: {name: If-Match, in: header, schema: {type: string}, description: One ETag of this resource}
    session: {name: Paddock-Session, in: header, schema: {type: string}, description: "A session's token. The call fails if the session has ended"}
    requiredSession: {name: Paddock-Session, in: header, required: true, schema: {type: string}, description: "The session's token"}
  headers:
    ETag: {required: true, schema: {type: string}}
    Number: {required: true, schema: {type: integer, format: int64}}
  requestBodies:
    Data: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
  responses:
    Error: {description: "A failure. After 504 a write may or may not have happened; after any other it has not", content: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    NoNode: {description: "The node, or the parent of a new one, does not exist", content: *error}
    Conflict: {description: "NodeExists, NotEmpty or NoChildrenForEphemerals", content: *error}
    BadVersion: {description: The node has changed or been made again since the ETag, content: *error}
    SessionExpired: {description: The session has ended, content: *error}
    Status: {description: The ensemble's state, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
    Text: {description: Text, content: {text/plain: {schema: {type: string}}}}
  schemas:
    Int64: {type: string, pattern: "^-?[0-9]+$"}
    Duration: {type: string, example: 1m30s}
    Entries: {type: array, items: {type: string, pattern: "^[^:]+:.*:[cdrwa]*$", example: "world:anyone:r"}}
    ACL: {type: object, additionalProperties: false, required: [acl], properties: {acl: {$ref: "#/components/schemas/Entries"}}}
    Error:
      type: object
      additionalProperties: false
      required: [error, message]
      properties:
        error: {type: string, description: "ZooKeeper's name for it", example: NoNode}
        message: {type: string}
        op: {type: integer, description: The index of the op that made a transaction fail}
    Stat:
      type: object
      additionalProperties: false
      required: [czxid, mzxid, pzxid, ctime, mtime, version, cversion, aversion, ephemeralOwner, dataLength, numChildren]
      properties:
        czxid: {$ref: "#/components/schemas/Int64"}
        mzxid: {$ref: "#/components/schemas/Int64"}
        pzxid: {$ref: "#/components/schemas/Int64"}
        ctime: {type: integer, format: int64, description: Unix milliseconds}
        mtime: {type: integer, format: int64, description: Unix milliseconds}
        version: {type: integer}
        cversion: {type: integer}
        aversion: {type: integer}
        ephemeralOwner: {$ref: "#/components/schemas/Int64"}
        dataLength: {type: integer}
        numChildren: {type: integer}
    Node:
      type: object
      additionalProperties: false
      required: [path]
      properties:
        path: {type: string}
        data: {type: string, format: byte, description: Only in the reply to a read}
        stat: {$ref: "#/components/schemas/Stat"}
        etag: {type: string}
    Op:
      type: object
      additionalProperties: false
      required: [op, path]
      properties:
        op: {type: string, enum: [create, set, delete, check]}
        path: {type: string}
        data: {type: string, format: byte, description: For create and set}
        text: {type: string, description: "In place of data, as UTF-8"}
        etag: {type: string, description: "For set, delete and check: the ETag that the node must have"}
        version: {type: integer, description: "In place of etag. A node that was made again can have the same version"}
        sequential: {type: boolean}
        ephemeral: {type: boolean}
        container: {type: boolean}
        ttl: {$ref: "#/components/schemas/Duration"}
        acl: {$ref: "#/components/schemas/Entries"}
    Event:
      type: object
      additionalProperties: false
      required: [type, path, zxid]
      properties:
        type: {type: string, enum: [ready, created, changed, children, deleted]}
        path: {type: string}
        zxid: {$ref: "#/components/schemas/Int64"}
    Session:
      type: object
      additionalProperties: false
      required: [id, timeoutMillis]
      properties:
        id: {$ref: "#/components/schemas/Int64"}
        token: {type: string, description: Only for the caller that opened it}
        timeoutMillis: {type: integer}
        connection:
          type: object
          description: Only in the list, for a session that has a connection to this member
          additionalProperties: false
          required: [since, requests, watches]
          properties:
            addr: {type: string, description: Only for administrators}
            since: {type: integer, format: int64, description: Unix milliseconds}
            requests: {type: integer, format: int64}
            watches: {type: integer}
    Status:
      type: object
      additionalProperties: false
      required: [id, leader, version, members]
      properties:
        id: {type: integer, description: The member that answered}
        leader: {type: integer, description: 0 if it knows of none}
        version: {type: string}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
    Member:
      type: object
      additionalProperties: false
      required: [id, voter, role, term, zxid, lag, digest, tree]
      properties:
        id: {type: integer}
        line: {type: string}
        peer: {type: string}
        client: {type: string}
        voter: {type: boolean}
        role: {type: string, enum: [standalone, leader, follower, observer, looking, unreachable]}
        term: {type: integer, format: int64}
        zxid: {$ref: "#/components/schemas/Int64"}
        lag: {type: integer, format: int64, description: Log entries behind the member that is furthest ahead}
        digest: {type: string}
        tree: {type: string, enum: [agrees, differs, unknown], description: Compared with that of the member that answered}
        error: {type: string}
    Stats:
      type: object
      additionalProperties: false
      required: [time, reads, writes, latency, latencyBounds, connections, watches, sessions, nodes, ephemerals, dataBytes]
      properties:
        time: {type: integer, format: int64, description: Unix milliseconds}
        reads: {type: integer, format: int64}
        writes: {type: integer, format: int64}
        latency: {type: array, items: {type: integer, format: int64}, description: Requests answered in each bucket}
        latencyBounds: {type: array, items: {type: number}, description: "In seconds, for all buckets but the last"}
        connections: {type: integer}
        watches: {type: integer}
        sessions: {type: integer}
        nodes: {type: integer}
        ephemerals: {type: integer}
        dataBytes: {type: integer, format: int64}
