# The broker routes requests by this file, and serves it as /v1/openapi.json. See openapi.cpp for what it adds.
openapi: 3.1.0
info:
  title: Tutti
  version: "1"
  summary: Run one job on several clusters at the same time.
  description: >-
    Values are the JSON of the `tutti` command. Times in answers are seconds since 1970, and what is unknown or
    empty is null. Later releases may add members to any object. A duration in a request has a unit, as in `90s`.
    A list that has more pages has a `Link` header with `rel="next"`. A standby broker answers any request
    with 307 and the leader's address, or with 503 while none leads.
security: [{bearer: []}]
tags: [{name: jobs}, {name: files}, {name: parts}, {name: federation}, {name: administration}, {name: tokens}]

paths:
  /v1/jobs:
    post:
      operationId: submitJob
      tags: [jobs]
      summary: Submit a job, as `tutti submit` does
      x-job-flags: {except: []}
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/filename"
        - $ref: "#/components/parameters/alloc"
        - {name: stdin, in: query, description: Keep the first part's standard input open., schema: &flag {type: boolean}}
        - {name: dry-run, in: query, description: Only show how the job was read., schema: *flag}
      requestBody: {$ref: "#/components/requestBodies/Description"}
      responses:
        "201":
          description: The job, or an array's first member. A repeated key gives the job that it made.
          headers: {Location: {schema: &string {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/SubmittedJob"}}}
        "200":
          description: How the job was read, for a dry run.
          content: {application/json: {schema: {type: object}}}
        default: &problem {$ref: "#/components/responses/Problem"}
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, as `tutti jobs` does
      description: Only unfinished jobs are listed, unless ids, `all` or a final state is given. Unknown ids are left out.
      parameters:
        - &ids {$ref: "#/components/parameters/ids"}
        - &label {$ref: "#/components/parameters/label"}
        - &name {$ref: "#/components/parameters/name"}
        - &state {$ref: "#/components/parameters/state"}
        - &user {name: user, in: query, description: Only this user's., schema: *string}
        - &bank {name: bank, in: query, description: Only this bank's., schema: *string}
        - {name: cluster, in: query, description: Only those with a part there., schema: *string}
        - {name: search, in: query, description: "An id, `41[3]`, or a piece of a name, a user or a label.", schema: *string}
        - {name: all, in: query, description: Finished ones too., schema: *flag}
        - {name: newest-first, in: query, schema: *flag}
        - {name: after, in: query, description: Only those that come after this id., schema: &integer {type: integer}}
        - &limit {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: One page of the jobs, without their histories.
          headers: &paged {Link: {$ref: "#/components/headers/Link"}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}
        default: *problem
    delete:
      operationId: cancelJobs
      tags: [jobs]
      summary: Cancel the jobs that are chosen, as `tutti cancel` does
      description: Without ids, `user` or `all-users`, only the caller's own are chosen.
      parameters:
        - *ids
        - *label
        - *name
        - *state
        - *user
        - {name: all-users, in: query, schema: *flag}
        - &dry-run {name: dry-run, in: query, description: Only list the jobs that would be affected., schema: *flag}
      responses: &done
        "200":
          description: It is done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}
        default: *problem

  /v1/jobs/{id}:
    parameters: [&id {$ref: "#/components/parameters/id"}]
    get:
      operationId: showJob
      tags: [jobs]
      summary: Show a job with its history, or wait for it
      parameters:
        - name: until
          in: query
          description: Answer only once the job has got that far, or the timeout has passed.
          schema: {enum: [running, ended]}
        - {name: timeout, in: query, description: "Default: 20s. At most 1h.", schema: *string}
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: *problem
    patch:
      operationId: updateJob
      tags: [jobs]
      summary: Change a job or an array, as `tutti update` and `tutti priority` do
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                duration: *string
                not-before: &time {type: [string, integer], examples: ["2027-01-05T08:00:00Z", +30m]}
                deadline: *time
                start: *time
                dependency: {type: string, examples: ["afterok:41", none]}
                priority: {type: integer, minimum: 0, maximum: 31}
      responses: *done
    delete:
      operationId: cancelJob
      tags: [jobs]
      summary: Cancel a job or an array. One that has ended is left as it is
      responses: *done

  /v1/jobs/{id}/spec:
    parameters: [*id]
    get:
      operationId: showSpec
      tags: [jobs]
      summary: A job file for the job, as `tutti show --spec` gives
      responses:
        "200":
          description: It can be submitted as it is.
          content:
            application/json: &job-file {schema: {$ref: "#/components/schemas/JobFile"}}
            application/yaml: *job-file
        default: *problem

  /v1/resubmit:
    post:
      operationId: resubmitJobs
      tags: [jobs]
      summary: Submit jobs again, as `tutti resubmit` does
      x-job-flags: {except: [array]}
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - *ids
        - *label
        - *name
        - *state
        - {name: set-name, in: query, description: The new jobs' name., schema: *string}
        - {name: set-label, in: query, description: A label for the new jobs., schema: &strings {type: array, items: *string}}
        - {name: dry-run, in: query, description: Only show what would be submitted., schema: *flag}
      responses:
        "200":
          description: The new ids, or for a dry run the jobs' descriptions.
          content:
            application/json:
              schema: {anyOf: [&integers {type: array, items: *integer}, {type: array, items: {type: object}}]}
        default: *problem

  /v1/windows:
    post:
      operationId: findWindows
      tags: [jobs]
      summary: Find when a job could run, as `tutti windows` does
      x-changes-nothing: true
      x-job-flags: {except: []}
      parameters: [{$ref: "#/components/parameters/filename"}, {$ref: "#/components/parameters/alloc"}]
      requestBody: {$ref: "#/components/requestBodies/Description"}
      responses:
        "200":
          description: The windows, which may be none.
          content: {application/json: {schema: {$ref: "#/components/schemas/Windows"}}}
        default: *problem

  /v1/events:
    get:
      operationId: streamEvents
      tags: [jobs]
      summary: Follow the changes to jobs, as `tutti events` does
      description: >-
        It begins with the oldest event that is kept. Each has its cursor as its `id`, and an `Event` as its `data`.
        One of the type `missed` says that some after the cursor are no longer kept.
      parameters:
        - {name: Last-Event-ID, in: header, description: Resume after this cursor., schema: *integer}
        - {name: after, in: query, description: "The same, if there is no such header.", schema: *integer}
        - {name: from-now, in: query, description: Leave out those that have happened already., schema: *flag}
        - {name: until-now, in: query, description: End after those that have happened already., schema: *flag}
        - *ids
        - *label
        - *name
        - *state
      responses:
        "200":
          description: Server-sent events.
          content: {text/event-stream: {schema: *string}}
        default: *problem

  /v1/jobs/{id}/logs/{part}:
    parameters: [*id, &part {$ref: "#/components/parameters/part"}]
    get:
      operationId: readLog
      tags: [jobs]
      summary: A part's output, as `tutti logs` prints it
      parameters:
        - &range {name: Range, in: header, description: One range of bytes., schema: *string}
        - {name: follow, in: query, description: Go on until the part has ended. Range is then ignored., schema: *flag}
        - {name: tail, in: query, description: Only the last lines. Range is then ignored., schema: *integer}
        - {name: attempt, in: query, description: "Only this attempt, counted from 1.", schema: *integer}
      responses: &bytes
        "200": {description: All of the bytes., content: {application/octet-stream: {}}}
        "206":
          description: The range.
          headers: {Content-Range: {schema: *string}}
          content: {application/octet-stream: {}}
        default: *problem

  /v1/files:
    post:
      operationId: uploadFiles
      tags: [files]
      summary: Store inputs for later jobs
      description: The paths in the archive are those in the part's folder.
      parameters:
        - {name: to, in: query, description: "The body is one file, which gets this path.", schema: *string}
        - {name: executable, in: query, description: That file is a program., schema: *flag}
      requestBody:
        required: true
        description: A tar archive of files, folders and links, which may be compressed with gzip; or one file.
        content: {application/x-tar: {}, application/octet-stream: {}}
      responses:
        "201":
          description: The files are stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Upload"}}}
        default: *problem
    get:
      operationId: showFiles
      tags: [files]
      summary: What the caller has stored, as `tutti files` shows
      responses: &files-in-use
        "200":
          description: What is stored now.
          content: {application/json: {schema: {$ref: "#/components/schemas/FilesInUse"}}}
        default: *problem
    delete:
      operationId: pruneFiles
      tags: [files]
      summary: Remove the inputs that no unfinished job needs
      responses: *files-in-use

  /v1/jobs/{id}/outputs:
    parameters: [*id]
    get:
      operationId: listOutputs
      tags: [files]
      summary: List the files that a job has left
      parameters:
        - &one-part {name: part, in: query, description: Only this part's., schema: *string}
        - *limit
        - &offset {$ref: "#/components/parameters/offset"}
      responses:
        "200":
          description: One page of them.
          headers: *paged
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Output"}}}}
        default: *problem
    delete:
      operationId: removeOutputs
      tags: [files]
      summary: Remove the outputs of a job or an array, and prune the inputs
      responses: *files-in-use

  /v1/jobs/{id}/outputs.tar:
    parameters: [*id]
    get:
      operationId: downloadOutputs
      tags: [files]
      summary: A job's outputs, as `tutti fetch` brings them
      parameters: [*one-part]
      responses:
        "200": {description: An archive with a folder for each part., content: {application/x-tar: {}}}
        default: *problem

  /v1/jobs/{id}/outputs/{part}/{path}:
    parameters:
      - *id
      - *part
      - {name: path, in: path, required: true, description: Its slashes need not be escaped., schema: *string}
    get:
      operationId: downloadOutput
      tags: [files]
      summary: One file of a job's outputs
      parameters: [*range]
      responses: *bytes

  /v1/jobs/{id}/parts/{part}/exec:
    parameters: [*id, *part]
    post:
      operationId: execCommand
      tags: [parts]
      summary: Run a command inside a running part, as `tutti exec` does
      description: >-
        Closing the connection hangs up on the command. With `Upgrade: tutti-stream`, the connection instead
        carries the command's input, output and signals as they come; see protocol.md.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [command]
              properties:
                command: {type: [array, string], items: *string, description: One word with spaces runs under sh.}
                stdin: *string
                terminal: {type: string, description: Give it a terminal of this type., examples: [xterm]}
      responses:
        "101": {description: The connection is now the command's stream.}
        "200":
          description: The command has ended.
          content: {application/json: {schema: {$ref: "#/components/schemas/CommandResult"}}}
        default: *problem

  /v1/jobs/{id}/parts/{part}/stdin:
    parameters: [*id, *part]
    post:
      operationId: feedInput
      tags: [parts]
      summary: Write to the standard input of a job that was submitted with `stdin`
      parameters: [{name: more, in: query, description: Leave the input open for another request., schema: *flag}]
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        "200":
          description: The part's command has been given the bytes.
          content: {application/json: {schema: {$ref: "#/components/schemas/InputResult"}}}
        default: *problem

  /v1/jobs/{id}/parts/{part}/ports/{port}:
    parameters: [*id, *part, {name: port, in: path, required: true, schema: {type: integer, minimum: 1, maximum: 65535}}]
    post:
      operationId: forwardPort
      tags: [parts]
      summary: Connect to a port on the part's first node, as `tutti forward` does
      parameters: [{name: Upgrade, in: header, required: true, schema: {const: tcp}}]
      responses:
        "101": {description: The connection now leads to that port.}
        default: *problem

  /v1/clusters:
    get:
      operationId: listClusters
      tags: [federation]
      summary: List the clusters
      parameters: &page [*limit, *offset]
      responses:
        "200":
          description: One page of them.
          headers: *paged
          content: {application/json: {schema: &clusters {type: array, items: {$ref: "#/components/schemas/Cluster"}}}}
        default: *problem

  /v1/bookings:
    get:
      operationId: listBookings
      tags: [federation]
      summary: Ask every agent what it holds
      parameters: *page
      responses:
        "200":
          description: One page of the bookings.
          headers:
            <<: *paged
            Tutti-Unreachable: {description: The clusters that did not answer., schema: *string}
          content: {application/json: {schema: &bookings {type: array, items: {$ref: "#/components/schemas/Booking"}}}}
        default: *problem

  /v1/timeline:
    get:
      operationId: showTimeline
      tags: [federation]
      summary: The clusters' bookings and load, as `tutti timeline` gives them
      parameters:
        - &start {name: start, in: query, schema: *string}
        - &end {name: end, in: query, schema: *string}
        - {name: cluster, in: query, schema: *strings}
      responses:
        "200":
          description: The data, or a picture if `Accept` asks for one.
          content: {application/json: {schema: {$ref: "#/components/schemas/Timeline"}}, image/svg+xml: {}}
        default: *problem

  /v1/queues:
    get:
      operationId: listQueues
      tags: [federation]
      summary: List the queues, with their limits and use
      parameters: *page
      responses:
        "200":
          description: One page of them.
          headers: *paged
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}
        default: *problem

  /v1/banks:
    get:
      operationId: listBanks
      tags: [federation]
      summary: List the banks and their users
      parameters: *page
      responses:
        "200":
          description: One page of them.
          headers: *paged
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Bank"}}}}
        default: *problem

  /v1/usage:
    get:
      operationId: listUsage
      tags: [federation]
      summary: Report node, core and GPU hours by bank, user and cluster
      parameters: [*start, *end, *bank, *user, {name: cluster, in: query, schema: *string}, *limit, *offset]
      responses:
        "200":
          description: One page of the report.
          headers: *paged
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Usage"}}}}
        default: *problem

  /v1/clusters/{name}/drain:
    parameters: [&member {name: name, in: path, required: true, schema: *string}]
    post:
      operationId: drain
      tags: [administration]
      summary: Take hosts, or the whole cluster, out of service
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                hosts: &hosts {type: [string, array], items: *string, description: "A host list. Default: all."}
                start: *time
                end: *time
                reason: *string
                dry-run: *flag
      responses: *done

  /v1/clusters/{name}/resume:
    parameters: [*member]
    post:
      operationId: resume
      tags: [administration]
      summary: Return drained hosts to service
      requestBody: {content: {application/json: {schema: {type: object, properties: {hosts: *hosts}}}}}
      responses: *done

  /v1/clusters/{name}:
    parameters: [*member]
    put:
      operationId: enrollCluster
      tags: [administration]
      summary: Admit a cluster
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [key]
              properties: {key: &key {type: string, description: The public key that `tutti join` printed.}}
      responses: *done
    delete:
      operationId: revokeCluster
      tags: [administration]
      summary: Shut a cluster out
      responses: *done

  /v1/users/{name}:
    parameters: [*member]
    put:
      operationId: enrollUser
      tags: [administration]
      summary: Admit a user
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [key], properties: {key: *key, administrator: *flag}}}}
      responses: *done
    delete:
      operationId: revokeUser
      tags: [administration]
      summary: Shut a user out, and revoke their tokens
      responses: *done

  /v1/reload:
    post:
      operationId: reload
      tags: [administration]
      summary: Make the broker read its configuration again
      responses: *done

  /v1/recover:
    post:
      operationId: recover
      tags: [administration]
      summary: Resume scheduling after a backup was restored
      requestBody: {content: {application/json: {schema: {type: object, properties: {force: *flag}}}}}
      responses: *done

  /v1/whoami:
    get:
      operationId: whoami
      tags: [tokens]
      summary: Whose token this is
      responses:
        "200":
          description: The caller.
          content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}
        default: *problem

  /v1/tokens:
    post:
      operationId: createToken
      tags: [tokens]
      summary: Make a token, which lasts no longer than the one that asks, and is revoked with it
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {name: *string, expires: {type: string, examples: [12h]}, read-only: *flag}
      responses:
        "201":
          description: The token, which cannot be shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/NewToken"}}}
        default: *problem
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List the caller's tokens
      parameters: [{name: all-users, in: query, description: For administrators., schema: *flag}, *limit, *offset]
      responses:
        "200":
          description: One page of them.
          headers: *paged
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
        default: *problem

  /v1/tokens/{id}:
    parameters: [{name: id, in: path, required: true, schema: *string}]
    delete:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token
      responses: *done

  /v1/openapi.json:
    get:
      operationId: getOpenApi
      summary: This document
      security: []
      responses:
        "200": {description: The document., content: {application/json: {schema: {type: object}}}}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "From `tutti token create`, or from the broker's OIDC issuer."}

  headers:
    Link: {description: The next page., schema: *string}

  parameters:
    id: {name: id, in: path, required: true, schema: *string, description: "As in 41, or 41[3] or 41[] for an array."}
    ids: {name: id, in: query, schema: *strings, description: Only these jobs. One value may have several with commas.}
    part: {name: part, in: path, required: true, schema: *string}
    label: {name: label, in: query, schema: *strings, description: "Only jobs with this label, as in study=storm."}
    name: {name: name, in: query, schema: *string, description: Only jobs with this name.}
    state: {name: state, in: query, schema: *strings, description: Only these states.}
    limit: {name: limit, in: query, schema: {type: integer, default: 1000}, description: "A page has at most 5,000."}
    offset: {name: offset, in: query, schema: *integer, description: How many to pass over.}
    filename: {name: filename, in: query, schema: *string, description: "For messages, and the job's default name."}
    alloc: {name: alloc, in: query, schema: *flag, description: "Parts need no command, as for `tutti alloc`."}
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      description: Repeating a request with the same key makes no job twice.
      schema: {type: string, maxLength: 256}

  requestBodies:
    Description:
      required: true
      description: A job file, a Flux jobspec, or a Slurm, Flux or PBS script, of at most 1 MiB.
      content:
        application/json: *job-file
        application/yaml: *job-file
        text/plain: {schema: *string}
        application/vnd.tutti.bundle+json: {schema: {$ref: "#/components/schemas/Bundle"}}

  responses:
    Problem:
      description: An error, as in RFC 9457. After status 429 or 503, the request may be repeated.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: *string
        title: *string
        status: *integer
        detail: {type: string, description: For people to read.}
        key: {type: string, description: The Idempotency-Key with which to repeat a submission.}
        affected: {<<: *integers, description: The jobs that were changed or made all the same.}
        consumed: *integer
        missing_file: {type: string, description: A script or jobspec that must come in a bundle.}
        missing_inputs:
          type: array
          description: The inputs that must be uploaded.
          items: {type: object, properties: {to: *string, from: &text {type: [string, "null"]}}}

    Bundle:
      type: object
      description: A description, with what it needs from the submitter's host.
      required: [text]
      properties:
        text: *string
        files: {type: object, additionalProperties: *string, description: Scripts and jobspecs by their names.}
        uploads:
          type: array
          description: For each of the `missing_inputs`, what was uploaded.
          items:
            type: object
            required: [to, stored]
            properties: {to: *string, from: *text, stored: *string, bytes: *integer, files: *integer}

    Done:
      type: object
      properties: {note: *text, affected: *integers}

    State:
      enum: [pending, reserved, starting, running, completed, failed, cancelled, timeout, preempted]

    Size:
      type: object
      properties: {nodes: *integer, cores: *integer, gpus: *integer}

    Interval:
      type: object
      properties: &interval {start: *integer, end: &number-or-null {type: [integer, "null"]}}

    Event:
      type: object
      properties:
        cursor: *integer
        time: *integer
        job: *integer
        state: &job-state {$ref: "#/components/schemas/State"}
        text: *text

    Blocker:
      type: object
      properties: {part: *text, cluster: *text, code: *text, detail: *text, until: *number-or-null}

    Part:
      type: object
      properties:
        name: *string
        cluster: *text
        hosts: *text
        state: *job-state
        start: *number-or-null
        end: {<<: *number-or-null, description: As it is booked.}
        finished: {<<: *number-or-null, description: When it really ended.}
        exit_code: *number-or-null
        guarantee: {enum: [reserved, estimated, null]}
        native_id: *text
        size: &size {$ref: "#/components/schemas/Size"}
        reservation: *text
        placeholder:
          type: [object, "null"]
          properties:
            state: {enum: [withheld, queued, idling]}
            position: *number-or-null
            estimated_start: *number-or-null
            idle_seconds: *integer
        transfer:
          type: [object, "null"]
          properties: {outputs: *flag, bytes: *integer, total: *number-or-null}

    Job:
      type: object
      properties: &job
        id: *integer
        name: *text
        user: *string
        bank: *text
        queue: *text
        priority: *integer
        state: *job-state
        attempt: *integer
        reason: *text
        reason_code: *text
        blockers: &blockers {type: array, items: {$ref: "#/components/schemas/Blocker"}}
        submitted: *integer
        start: *number-or-null
        end: {<<: *number-or-null, description: As it is booked.}
        finished: {<<: *number-or-null, description: When it really ended.}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
        history: {type: array, items: {$ref: "#/components/schemas/Event"}}
        idle_seconds: *integer
        idle_budget_seconds: *number-or-null
        array: {type: [object, "null"], properties: {id: *integer, index: *integer}}
        labels: {type: object, additionalProperties: *string}
        elapsed_seconds: *number-or-null
        restarts: *integer
        resubmitted_as: *number-or-null

    SubmittedJob:
      type: object
      properties:
        <<: *job
        members: {type: integer, description: "Of an array, whose ids follow one another from this job's; or 0."}
        notes: {<<: *strings, description: What the submitter might not expect.}

    Windows:
      type: object
      properties:
        earliest: &window {type: [object, "null"], properties: *interval}
        longest: *window
        windows: &windows {type: array, items: {$ref: "#/components/schemas/Interval"}}
        exact: *flag
        parts:
          type: array
          items:
            type: object
            properties: {name: *string, cluster: *text, earliest: *window, longest: *window, clusters: *strings}
        held_back_by: *blockers
        alternatives: {type: array, items: {type: object, properties: {change: *string, start: *integer}}}
        left_out: *strings
        to_request:
          type: array
          items:
            type: object
            properties: {cluster: *string, parts: *strings, nodes: *integer, <<: *interval, needed: *flag}

    Cluster:
      type: object
      properties:
        name: *string
        state: {enum: [up, down]}
        reason: *text
        backend: *text
        nodes: *integer
        cores: *integer
        gpus: *integer
        guarantee: {enum: [reserved, estimated]}
        drains: {type: array, items: {type: object, properties: {hosts: *text, <<: *interval, reason: *text}}}
        last_heard: *number-or-null
        clock_offset: &number {type: number}

    Booking:
      type: object
      properties:
        job: *integer
        part: *string
        cluster: *string
        hosts: *text
        <<: *interval
        state: {enum: [held, committed]}
        size: *size

    Timeline:
      type: object
      properties:
        span: {$ref: "#/components/schemas/Interval"}
        clusters: *clusters
        bookings: *bookings
        load: {type: array, items: {type: object, properties: {cluster: *string, <<: *interval, nodes: *integer}}}
        windows: *windows

    Limits:
      type: object
      properties: {running_jobs: *number-or-null, nodes: *number-or-null, cores: *number-or-null, gpus: *number-or-null}

    Use:
      type: object
      properties: {waiting_jobs: *integer, running_jobs: *integer, running: *size}

    Queue:
      type: object
      properties:
        name: *text
        default: *flag
        default_duration: &seconds {type: [number, "null"]}
        max_duration: *seconds
        min_size: &limits {$ref: "#/components/schemas/Limits"}
        max_size: *limits
        requires: *strings
        use: &use {$ref: "#/components/schemas/Use"}

    Bank:
      type: object
      properties:
        name: *text
        shares: *integer
        recent_node_hours: *number
        guarantee: *limits
        limits: *limits
        user_limits: *limits
        use: *use
        users: {type: array, items: {type: object, properties: {user: *string, use: *use}}}

    Usage:
      type: object
      properties: {bank: *text, user: *string, cluster: *string, node_hours: *number, core_hours: *number, gpu_hours: *number}

    Upload:
      type: object
      properties:
        input:
          type: object
          description: To put among a part's `inputs`.
          properties: {stored: *string, to: *string, size: *string}
        bytes: *integer
        files: *integer

    FilesInUse:
      type: object
      properties:
        bytes: *integer
        quota: *integer
        outputs: {type: array, items: {type: object, properties: {job: *integer, bytes: *integer, expires: *number-or-null}}}

    Output:
      type: object
      properties:
        part: *string
        path: *string
        kind: {enum: [file, folder, link]}
        bytes: *integer
        mode: *integer
        target: {<<: *text, description: "Of a link: a folder, as a path from the part's."}

    CommandResult:
      type: object
      properties:
        exit_code: *integer
        stdout: *text
        stderr: *text
        truncated: {type: boolean, description: One of those two had more than 8 MiB.}

    InputResult:
      type: object
      properties: {consumed: {type: integer, description: The bytes of all requests so far.}}

    Caller:
      type: object
      properties: {user: *string, administrator: *flag, read_only: *flag, expires: *integer}

    Token:
      type: object
      properties: &token {id: *string, user: *string, name: *text, read_only: *flag, created: *integer, expires: *integer}

    NewToken:
      type: object
      properties: {token: *string, <<: *token}
