#!/bin/sh
# What the benchmark compares with: it lists the pages, then runs the formula under xargs -P16.
# Prints "NAME DIGEST" lines. Reads GITHUB_SERVER_URL, GH_TOKEN and GIT_SSL_CAINFO.
# shellcheck disable=SC2016
set -eu
names=$(python3 - <<'PYTHON'
import json, os, ssl
from http.client import HTTPSConnection

query = """query($after: String) { repositoryOwner(login: "acme") {
  repositories(first: 100, after: $after, orderBy: {field: CREATED_AT, direction: ASC}) {
    pageInfo { hasNextPage endCursor } nodes { name pushedAt } } } }"""
context = ssl.create_default_context(cafile=os.environ["GIT_SSL_CAINFO"])
server = HTTPSConnection(os.environ["GITHUB_SERVER_URL"].removeprefix("https://"), context=context)
headers = {"Authorization": "Bearer " + os.environ["GH_TOKEN"]}
info = {"hasNextPage": True, "endCursor": None}
while info["hasNextPage"]:
    body = json.dumps({"query": query, "variables": {"after": info["endCursor"]}})
    server.request("POST", "/api/graphql", body, headers)
    page = json.load(server.getresponse())["data"]["repositoryOwner"]["repositories"]
    info = page["pageInfo"]
    print(*(node["name"] for node in page["nodes"]))
PYTHON
)
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=credential.helper
export GIT_CONFIG_VALUE_0='!printf "username=x-access-token\npassword=%s\n" "$GH_TOKEN" #'
echo "$names" | xargs -n1 -P16 sh -c '
  URL=$GITHUB_SERVER_URL/acme/$1.git
  echo "$1" v1:$(git ls-remote --heads "$URL" | LC_ALL=C sort | sha256sum | cut -d" " -f1)' -
