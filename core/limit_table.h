/* Every limit that a user can meet, declared once. The code takes its numbers from here, --help
 * prints them, and a test holds docs/limits.md to them. Include core/limit.h, not this.
 *
 * SETTING(member, option, number, unit, what, why, past) is one that an option changes.
 * LIMIT(constant, number, unit, what, why, past) is fixed. */

SETTING(memory, "memory", 256, MB, "All that the process holds",
        "It fits beside a service in a small container.",
        "History shortens; then names and stacks are dropped and counted, and queries refused.")
SETTING(history, "history", 5, m, "History", "It covers the time from an alert to a look.",
        "The oldest goes. A query for it gets 410.")
SETTING(keep_memory, "keep-memory", 32, MB, "Kept transactions",
        "It holds thousands of slow requests.", "The oldest go.")
SETTING(targets, "max-targets", 4096, N, "Live targets", "Each takes descriptors and memory.",
        "Refused, or not followed, with a message.")
SETTING(transactions, "max-transactions", 100000, N, "Open transactions of a target",
        "An application may forget to end them.",
        "Traced ones open for over a minute give way. Then new ones are counted as dropped, or "
        "refused if attached.")
SETTING(clients, "max-clients", 2048, N, "Connections to the port", "Each takes a descriptor.",
        "Refused.")
SETTING(sdk_clients, "max-sdk-clients", 4096, N, "Connections of SDKs",
        "Each worker of a pool has one.", "Refused.")
SETTING(message_size, "max-message", 64, KB, "A client's request",
        "The largest real query takes a few KB.", "Disconnected, with the reason.")
SETTING(message_rate, "max-message-rate", 50000, N, "A connection's requests in a second",
        "It allows an attach and a stop for each request of a busy service.", "Error `limit`.")
SETTING(client_timeout, "client-timeout", 10, s, "A client's time to send a request, or its hello",
        "A silent connection holds a place.", "Closed.")
SETTING(unpacked, "max-unpacked", 8, GB, "What a gzip or LZ4 file unpacks to",
        "A small file can unpack to a thousand times its size.",
        "An error; or for a stream of samples, the profile up to there and a warning.")

LIMIT(LIMIT_DEPTH, 1024, N, "Frames in a stack", "Only runaway recursion is deeper.",
      "One that reaches it loses its root end, and shows `[truncated]` there.")
LIMIT(LIMIT_NAME, 1023, B, "A function's name", "Only generated names are longer.",
      "It is cut, and one that fills the space ends in `\u2026`.")
LIMIT(LIMIT_TAGS, 32, N, "Tags of a transaction, labels of a target", "Backends take no more.",
      "Refused, or counted as dropped.")
LIMIT(LIMIT_TEXT, 255, B, "A tag's key or value, a transaction's name", "Backends take no more.",
      "Refused, or cut and counted.")
LIMIT(LIMIT_SLICES, 65536, N, "A transaction's slices within history",
      "One transaction must not crowd out the rest.", "It is marked `incomplete`.")
LIMIT(LIMIT_CHILDREN, 1024, N, "A transaction's child spans within history",
      "One transaction must not crowd out the rest.",
      "An SDK's shortest is merged and counted; else it is `incomplete`.")
LIMIT(LIMIT_FOLDED, 4, MB, "The part of a transaction older than history",
      "A transaction may stay open for days.", "`[other]`, counted.")
LIMIT(LIMIT_TYPES, 32768, N, "Types that a target allocates or throws",
      "Only generated types are more.", "`[other type]`.")
LIMIT(LIMIT_WAITERS, 16384, N, "Threads of a target that wait for locks at once",
      "Each one's stack is held until its wait ends.", "The wait counts under `[no stack]`.")
LIMIT(LIMIT_LIVE_CODE, 128, MB, "The live code of one map or jitdump",
      "It holds about 1.3 million short names.", "Counted as dropped names.")

LIMIT(LIMIT_PROFILE, 16, MB, "A profile", "A server makes many at once.", "`[other]`, counted.")
LIMIT(LIMIT_LINKED_PROFILE, 64, MB, "A profile in a format that names transactions",
      "It may have a row for each sample.", "`[other]`, counted.")
LIMIT(LIMIT_COARSENED_PROFILE, 96, MB, "A profile with `max_stacks`", "It shrinks on its way out.",
      "`[other]`, counted.")
LIMIT(LIMIT_ONLY_PROFILE, 256, MB, "The profile of `record` or `convert`",
      "It is the program's only job.", "`[other]`, counted.")
LIMIT(LIMIT_RECORD_HISTORY, 512, MB, "The history of `record`", "It holds hours of one service.",
      "A recording is shortened, and says so.")
LIMIT(LIMIT_RECORDED_TARGETS, 16384, N, "Targets of a recording, ended ones too",
      "The history of `record` holds half as many.", "Neither made nor read.")
LIMIT(LIMIT_RECORDINGS, 2, N, "Recordings being made", "Each may copy all of history.",
      "Error `limit`.")
LIMIT(LIMIT_STINTS, 4096, N, "A target's remembered windows of one kind",
      "Kept transactions need them long after history.", "The oldest time counts as sampled.")
LIMIT(LIMIT_DEMAND_SECONDS, 600, s, "A demand for a kind",
      "A client may vanish, and sampling costs.", "Refused.")
LIMIT(LIMIT_WINDOW_WATCHES, 16384, N, "Requests that wait for a change of window",
      "Each SDK that samples has one.", "Error `limit`.")
LIMIT(LIMIT_CONSUMERS, 100000, N, "Queries and attached transactions in all",
      "It is ten times what the benchmarks open.", "Error `limit`.")
LIMIT(LIMIT_QUERIES, 1024, N, "Requests under way on one connection, besides `attach`",
      "One client must not take all.", "Error `limit`.")
LIMIT(LIMIT_UPDATE_BACKLOG, 4, MB, "Updates that wait for one client", "A live view wants the new.",
      "Dropped and counted.")
LIMIT(LIMIT_ANSWER_BACKLOG, 64, MB, "Answers that wait for one client",
      "It holds a few of the largest profiles.", "Error `limit`.")
LIMIT(LIMIT_BACKLOG, 96, MB, "All that waits for one client", "Errors take room too.",
      "Disconnected.")
LIMIT(LIMIT_UNREAD_SHARE, 10, N,
      "All that waits for the port's clients, in hundredths of the room of `--memory`",
      "Beside the half that history may take, it costs history nothing.",
      "When room is wanted, those who hold most and have stalled for 1 s are closed. Until then, "
      "HTTP answers over 256 KB get 503.")
LIMIT(LIMIT_STALL_FACTOR, 6, N, "A client's pause in reading, in times `--client-timeout`",
      "It outlasts a network's hiccup.", "Disconnected.")
LIMIT(LIMIT_PONG_FACTOR, 30, N, "A WebSocket's time to answer a ping, in times `--client-timeout`",
      "A client may read only when it wants a reply.", "Disconnected.")
LIMIT(LIMIT_HEADERS, 32, KB, "An HTTP request's line and headers",
      "Browsers send every cookie that any program on localhost has set.",
      "Disconnected, counted and logged.")
LIMIT(LIMIT_CLIENTS_SHARE, 35, N,
      "Connections to the port, in hundredths of the room of `--memory`",
      "Each counts as 40 KB, token or not: 32 KB more under TLS, and 32 KB less as a WebSocket.",
      "Refused.")
LIMIT(LIMIT_PORT_RUNTIMES, 4096, N, "Live .NET processes of a launched command",
      "Each stays connected to its diagnostic port.", "They run on, but keep connecting again.")
LIMIT(LIMIT_PROBES, 64, N, "Connections to `--health-listen`", "Only probes and scrapers come.",
      "Refused.")
LIMIT(LIMIT_SEATS, 1024, N, "Connections of SDKs from one process", "A process needs one or a few.",
      "The transactions and samples of the rest are counted as dropped.")
LIMIT(LIMIT_MARKS, 1, MB, "An SDK's batch of marks", "SDKs send far smaller ones.",
      "Disconnected, with the reason.")
LIMIT(LIMIT_SINKS, 16, N, "Sinks", "Each has two threads.", "Refused.")
LIMIT(LIMIT_SINK_QUEUE, 8, MB, "A sink's queue, unless it sets `queue`",
      "It outlasts a backend's restart.", "The oldest are dropped and counted.")
LIMIT(LIMIT_BATCH, 32, MB, "A fleet's batch", "A host's interval takes far less.",
      "Refused and counted.")
LIMIT(LIMIT_BATCH_UNPACKED, 128, MB, "A fleet's batch, unpacked",
      "Whoever can write to Redis chooses it.", "Refused and counted.")
LIMIT(LIMIT_REDIS_VALUES, 262144, N, "Values in one reply of Redis", "A batch takes five.",
      "Fewer entries are asked for; one that is too large alone is passed over.")

LIMIT(LIMIT_UNREAD_RECORDS, 32, MB, "The kernel's records that wait to be read",
      "It outlasts the loading of a large program's symbols.",
      "The rings fill, and the rest is counted as lost.")
LIMIT(LIMIT_UNDECODED, 64, MB, "Bytes read from targets and not yet decoded",
      "A target must never wait for us.", "The stream is closed and counted as broken.")
LIMIT(LIMIT_TRACE_BLOCK, 16, MB, "A block of a .NET trace", "Runtimes write 100 KB.", "An error.")
LIMIT(LIMIT_TRACE_TYPES, 65536, N, "Event types of a .NET trace", "Runtimes have hundreds.",
      "An error, or events counted as malformed.")
LIMIT(LIMIT_TRACE_THREADS, 131072, N, "Live threads of a .NET trace", "Services have hundreds.",
      "An error, or events counted as malformed.")
LIMIT(LIMIT_TRACE_STACKS, 128, MB, "Stacks of a .NET trace between sequence points",
      "Runtimes write one every 10 MB.", "An error, or events counted as malformed.")
LIMIT(LIMIT_CONFIG, 1, MB, "A configuration file", "It is read whole.", "Refused.")
LIMIT(LIMIT_LINE, 16, MB, "A line of a text file",
      "It holds the deepest stack of the longest names.", "It is left out, and reported by number.")
LIMIT(LIMIT_FILE_NAMES, 256, MB, "The distinct names of a file",
      "The largest programs have far less.", "`[unknown]`, counted.")
LIMIT(LIMIT_FILE_STACKS, 1024, MB, "The distinct stacks of a file",
      "It holds millions of deep ones.", "`[other]`, counted.")
LIMIT(LIMIT_FILE_PROCESSES, 1024, N, "The processes of a file", "Each has tables of its own.",
      "The rest share process 0.")
LIMIT(LIMIT_PPROF, 256, MB, "A pprof file's tables, or all of it from a pipe",
      "They are held until its samples are read.", "An error.")
LIMIT(LIMIT_RECORDING_GB, 2, GB, "A recording, in memory", "A viewer holds all of it.", "An error.")
