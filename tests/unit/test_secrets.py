import base64

from iris_batch.secrets import remember_environment
from iris_batch.text import clean


def test_each_secret_of_the_environment_is_redacted_in_each_of_its_forms():
    key = (
        "-----BEGIN KEY-----\nMIIEowIBAAKCAQEAq7Zk3Jd9\nVb1XyT0pLm8RrC2nHs5WuEaG\n-----END KEY-----"
    )
    environ = {"GH_ENTERPRISE_TOKEN": "s3cret-token", "IRIS_WORKER_APP_KEY": key}
    remember_environment(environ | {"HTTPS_PROXY": "http://me:p%40ss@proxy.test:3128"})
    forms = [
        "s3cret-token",
        key.split()[3],
        "p%40ss",
        "p@ss",
        base64.b64encode(b"me:p@ss").decode(),
    ]
    assert clean(" ".join(forms)) == " ".join(["***"] * 5)


def test_a_short_password_does_not_garble_the_words_that_hold_it():
    remember_environment({"all_proxy": "me:it@proxy.test"})
    assert clean("git said it") == "git said ***"


def test_a_password_in_any_url_is_redacted():
    assert clean("https://me:a/b#c@host/x") == "https://***@host/x"
