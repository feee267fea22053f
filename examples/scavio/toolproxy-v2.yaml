# Web search through version 2 of the Scavio API. See README.md in this folder.
upstreams:
  scavio:
    url: ${SCAVIO_URL:-https://api.scavio.dev/api/v2}
    headers:
      Authorization: Bearer ${SCAVIO_API_KEY}
    timeout: 10s
    retry: {max_delay: 10s}
    passthrough: on # for search.py
    breaker: {failure_threshold: 3, reset_timeout: 30s}
    tools:
      search:
        description: Search the web, and get the title, link and snippet of each result.
        method: POST
        path: /google
        effect: read # a POST, but it changes nothing, so it is safe to retry
        default_arguments: {gl: us}
        input_schema:
          type: object
          required: [query]
          properties:
            query: {type: string, minLength: 1, maxLength: 500, description: What to search for.}
            gl: {type: string, description: "Where to search from, as two letters."}
        select: .organic_results // []
