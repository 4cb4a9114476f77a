"""The part of GitHub's GraphQL API that lists repositories, executed by graphql-core."""

import bisect
import functools
import json
from dataclasses import dataclass
from pathlib import Path

from graphql import GraphQLError, build_schema, execute_sync, graphql_sync, parse, validate

SCHEMA = build_schema("""
    scalar DateTime
    enum Affiliation { OWNER COLLABORATOR }
    enum Direction { ASC }
    enum OrderField { CREATED_AT PUSHED_AT NAME }
    input Order { field: OrderField!, direction: Direction! }
    type Ref { name: String! }
    type Repository {
        id: ID!, name: String!, pushedAt: DateTime, diskUsage: Int, isPrivate: Boolean!
        isArchived: Boolean!, isFork: Boolean!, isEmpty: Boolean!, defaultBranchRef: Ref
    }
    type PageInfo { hasNextPage: Boolean!, endCursor: String }
    type Connection { totalCount: Int!, pageInfo: PageInfo!, nodes: [Repository] }
    type Owner {
        login: String!
        repositories(
            first: Int!, after: String, orderBy: Order
            ownerAffiliations: [Affiliation] = [OWNER, COLLABORATOR]
        ): Connection!
    }
    type Query { repositoryOwner(login: String!): Owner }
""")

NOT_ON_ALLOW_LIST = (
    "Although you appear to have the correct authorization credentials, the `acme` organization "
    "has an IP allow list enabled, and your IP address is not permitted to access this resource."
)

ORDERS = {
    "CREATED_AT": lambda repo: ["", repo.number],
    "PUSHED_AT": lambda repo: [repo.pushed_at or "", repo.number],
    "NAME": lambda repo: [repo.name, repo.number],
}


@dataclass(slots=True)
class Repo:
    number: int
    name: str
    path: Path
    pushed_at: str | None = "2026-12-01T10:00:00Z"
    disk_kb: int | None = 1024
    archived: bool = False
    fork: bool = False
    private: bool = False
    empty: bool = False
    affiliation: str = "OWNER"
    null_node: bool = False
    refuses_default_branch: bool = False

    @property
    def id(self):
        return f"R_{self.number:010}"


def default_branch(path):
    """Returns the branch that the repository's HEAD names."""
    head = Path(path or "/nowhere", "HEAD")
    return head.read_text().strip().removeprefix("ref: refs/heads/") if head.exists() else None


def default_branch_ref(repo):
    if repo.refuses_default_branch:
        return GraphQLError("Resource not accessible by integration")
    name = None if repo.empty else default_branch(repo.path)
    return name and {"name": name}


def node(repo):
    if repo.null_node:
        return GraphQLError("Resource not accessible by integration")
    return {
        "id": repo.id,
        "name": repo.name,
        "pushedAt": repo.pushed_at,
        "diskUsage": repo.disk_kb,
        "isArchived": repo.archived,
        "isFork": repo.fork,
        "isPrivate": repo.private,
        "isEmpty": repo.empty,
        "defaultBranchRef": default_branch_ref(repo),
    }


def connection(repos, arguments):
    if not 1 <= arguments["first"] <= 100:
        raise GraphQLError("`first` must be between 1 and 100")
    order = arguments.get("orderBy", {"field": "PUSHED_AT"})["field"]
    key = ORDERS[order]
    repos = [repo for repo in repos if repo.affiliation in arguments["ownerAffiliations"]]
    if order != "CREATED_AT":  # They are kept in that order already.
        repos.sort(key=key)
    after = arguments.get("after")
    start = bisect.bisect_right(repos, json.loads(after), key=key) if after else 0
    page = repos[start : start + arguments["first"]]
    return {
        "totalCount": len(repos),
        "pageInfo": {
            "hasNextPage": start + len(page) < len(repos),
            "endCursor": json.dumps(key(page[-1])) if page else None,
        },
        "nodes": [node(repo) for repo in page],
    }


@functools.cache
def valid_document(query):
    """Returns None for a wrong query. Checking one takes longer than executing it."""
    try:
        document = parse(query)
    except GraphQLError:
        return None
    return None if validate(SCHEMA, document) else document


def execute(organization, repos, payload):
    owner = {"login": organization, "repositories": lambda _, **given: connection(repos, given)}
    root = {"repositoryOwner": lambda _, login: owner if login.lower() == organization else None}
    query, variables = payload["query"], payload.get("variables")
    if document := valid_document(query):
        return execute_sync(SCHEMA, document, root, variable_values=variables).formatted
    return graphql_sync(SCHEMA, query, root, variable_values=variables).formatted
