"""Texts by which a model is recognised and calibrated. They are model-written.

They are part of the stored format: a change would move every calibrated model's vectors.
"""

PROBES = (
    "The cause was a missing index on orders.customer_id, so every page view scanned the table.",
    "How do I water a fern that has brown leaves?",
    "TypeError: Cannot read properties of undefined (reading 'map') at UserList.tsx:42",
)

# A prompt, and the earlier turn that it should bring back. No two pairs share a subject.
PAIRS = (
    (
        "the checkout page is slow again for customers with many orders",
        "Why does the order history take ten seconds to load? Each row ran its own query for the"
        " line items. I added prefetching, and the page now makes three queries instead of 400.",
    ),
    (
        "users keep getting logged out after a few minutes",
        "Sessions expire early in production. The two app servers had different signing keys, so"
        " a cookie from one was rejected by the other. Both now read the key from the vault.",
    ),
    (
        "docker build fails on my M2 laptop",
        "The image would not build on Apple Silicon because the base image has no arm64 variant."
        " Switched to the slim multi-arch tag and removed the pinned amd64 wheel.",
    ),
    (
        "why is test_send_reminder flaky in CI?",
        "The reminder test failed about one run in ten. It compared against datetime.now() across"
        " midnight UTC. I froze the clock in the fixture and ran it 200 times without a failure.",
    ),
    (
        "which package manager do we use here",
        "Always use pnpm in this repository, never npm or yarn. The lock file is pnpm-lock.yaml,"
        " and the workspaces are declared in pnpm-workspace.yaml.",
    ),
    (
        "accented names are garbled in the exported spreadsheet",
        "Excel showed Ã© in place of é when opening our CSV export. It assumes a legacy code page"
        " unless the file starts with a byte order mark, so the writer now uses utf-8-sig.",
    ),
    (
        "the worker's memory keeps growing until it is killed",
        "Found the leak in the queue consumer: every job registered an event listener that was"
        " never removed. Heap snapshots are flat now that the handler unsubscribes in finally.",
    ),
    (
        "we are being charged twice when the payment webhook is retried",
        "Stripe delivers events at least once. I added a table of processed event ids with a"
        " unique constraint, so that a repeated delivery returns 200 and creates no new invoice.",
    ),
    (
        "add a dark theme to the settings screen",
        "Colours now come from CSS custom properties in tokens.css, with a second set under"
        " prefers-color-scheme: dark. Components must not use hex values directly.",
    ),
    (
        "borrow checker error when I push to the vec inside the loop",
        "error[E0502]: cannot borrow `items` as mutable because it is also borrowed as immutable."
        " Collected the new entries into a second Vec first, and extended after the iteration.",
    ),
    (
        "terraform wants to destroy the bucket after I moved it into a module",
        "Refactoring changed the resource addresses, so the plan showed a replacement. Added"
        " moved blocks for each S3 resource; terraform plan now reports no changes.",
    ),
    (
        "browser blocks requests from the frontend to the API on localhost",
        "The preflight OPTIONS request got a 401 because authentication ran before the CORS"
        " middleware. Reordered them, and allowed http://localhost:5173 in development only.",
    ),
    (
        "training loss becomes NaN after a few hundred steps",
        "The run diverged under fp16 since the attention logits overflowed. Using bfloat16 with"
        " gradient clipping at 1.0 and a longer warm-up keeps it stable for all ten epochs.",
    ),
    (
        "how do we cut a release?",
        "Publishing steps: bump the version in pyproject.toml, update the changelog, then push a"
        " signed tag. The workflow builds the wheels and uploads them. Never upload by hand.",
    ),
    (
        "the android app crashes when the phone is rotated",
        "NullPointerException in ProfileFragment after a configuration change: the callback held"
        " the destroyed view. Moved the state into a ViewModel that the new fragment observes.",
    ),
    (
        "pods restart in a loop right after deployment",
        "CrashLoopBackOff came from the liveness probe, which fired while the JVM was still"
        " starting. Added a startupProbe with a limit of two minutes to the Helm chart.",
    ),
    (
        "uploads larger than a few megabytes are rejected",
        "Big attachments got 413 Request Entity Too Large from nginx, before they reached the"
        " application. Raised client_max_body_size to 50m for that one location.",
    ),
    (
        "goroutines hang forever on shutdown",
        "The server never exited because producers were blocked sending on an unbuffered channel"
        " that nobody read. Each send now selects on ctx.Done(), and main waits on the errgroup.",
    ),
    (
        "rename a column without downtime",
        "We decided that schema migrations follow expand and contract: add the new column, write"
        " to both, backfill in batches, switch reads, and drop the old one a release later.",
    ),
    (
        "screen readers skip the buttons in the dialog",
        "Accessibility pass on the modal: the icon buttons had no accessible name, and focus"
        " stayed behind the overlay. Added aria-label, a focus trap and closing on Escape.",
    ),
    (
        "our emails end up in spam folders",
        "Gmail flagged the password reset messages since DMARC failed. The SPF record lacked the"
        " new mail provider, and the DKIM selector was stale. Updated both DNS entries.",
    ),
    (
        "undefined reference to pthread_create when linking",
        "The C++ build failed at link time on older glibc. CMakeLists.txt now calls"
        " find_package(Threads) and links Threads::Threads to the library target.",
    ),
    (
        "search does not find products when the query has a typo",
        "Enabled fuzziness AUTO on the title field in Elasticsearch, with exact matches boosted"
        " so that they still rank first. The catalogue had to be reindexed for the new analyser.",
    ),
    (
        "totals are off by one cent",
        "Tax was computed with floating point and rounded on each line. Amounts are Decimal now,"
        " and are rounded half to even once, on the sum, as the accountants asked.",
    ),
    (
        "the component re-renders endlessly",
        "Maximum update depth exceeded: the useEffect depended on an object that was created"
        " anew in every render. Wrapped it in useMemo, and the React profiler shows one pass.",
    ),
    (
        "I rebased and lost my commits",
        "Recovered the branch after a bad force push: found the old tip with git reflog and reset"
        " to it. From now on use --force-with-lease on anything shared.",
    ),
    (
        "the GitHub API keeps answering 429",
        "The importer ran into rate limits. It now honours Retry-After, backs off exponentially"
        " with jitter, and sends conditional requests with ETags, which are not counted.",
    ),
    (
        "visitors still see the old stylesheet after a deploy",
        "The CDN cached assets for a year under unchanging names. The bundler now puts a content"
        " hash in each file name, and only index.html is served with no-cache.",
    ),
    (
        "the player falls through the floor at high speed",
        "Fast objects tunnelled through thin colliders between physics steps. Turned on"
        " continuous collision detection for the rigidbody, and moved it in FixedUpdate.",
    ),
    (
        "merging the two dataframes gives more rows than I started with",
        "The pandas join multiplied records because customer_id is not unique in the right"
        " table. Dropped the duplicates first and passed validate='many_to_one'.",
    ),
    (
        "the backup script works in my shell but not from cron",
        "The nightly job failed silently: cron has a minimal PATH, so the aws command was not"
        " found. The script now uses absolute paths and set -euo pipefail, and logs to syslog.",
    ),
    (
        "the sensor returns garbage over the serial port",
        "UART readings from the board were corrupt since the firmware assumed a 16 MHz clock and"
        " the crystal is 8 MHz, which halved the baud rate. Corrected F_CPU and reflashed.",
    ),
)

# The first prompts again, in other languages.
TRANSLATED = (
    "结账页面对订单很多的客户又变慢了",
    "пользователей выкидывает из аккаунта через несколько минут",
    "la construction de l'image échoue sur mon portable",
    "リマインダーのテストがときどき失敗するのはなぜですか",
    "welchen Paketmanager verwenden wir hier",
    "los nombres con tildes salen mal en la hoja de cálculo exportada",
)
