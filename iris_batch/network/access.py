"""What a request needs in order to reach the server and be accepted."""

from dataclasses import dataclass, field

from iris_batch import urls
from iris_batch.network.certificates import Certificates


@dataclass(frozen=True, kw_only=True)
class Access:
    github_url: str
    token: str = field(repr=False)
    certificates: Certificates
    is_app_token: bool = False
    has_api_worked: bool = False  # It has minted the token, so its URL is right.
    git_version: tuple[int, int] | None = None  # Only a read needs it. None if it is unknown.
    # The one CA certificate that the server's chain ends in, once it is known.
    root_certificate: str | None = None

    def token_for(self, remote: str) -> str:
        """Returns the token if `remote` is on the configured server, and otherwise nothing."""
        return self.token if urls.is_on_server(remote, self.github_url) else ""

    def rejected_token_message(self) -> str:
        if self.is_app_token:
            return (
                "GitHub rejects the token; an App's token lasts an hour, so run again with a new "
                "one, and keep --deadline below 3600"
            )
        return "GitHub rejects the token, which may have expired; run again with a valid one"
