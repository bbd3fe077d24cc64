import pytest

from benchtasks.urls import without_credentials


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("https://me:s3cret@host/a.git", "https://host/a.git"),
        ("HTTPS://token@host/a@b", "HTTPS://host/a@b"),
        ("https://me:s3/cr@t@host:8/a", "https://host:8/a"),
        ("--device=ssh://me:p w/d@board:22", "--device=ssh://me@board:22"),
        ("https://host/a?ref=x&private_token=s3cret", "https://host/a?ref=x"),
        ("https://host/a?sig=s3cret", "https://host/a"),
        ("curl 'http://me:pw@a/x' -d @f http://t@b", "curl 'http://***@a/x' -d @f http://***@b"),
        ("git+https://token@host/a", "git+https://host/a"),
        ("http://me:12/pw@10.0.0.1/a", "http://10.0.0.1/a"),
        ("https://host/a?AWSAccessKeyId=1&X-Amz-Signature=2", "https://host/a"),
        ("scp a ssh://me:pw@board/a", "scp a ssh://me:***@board/a"),
        ("(curl http://a/?key=k&n=1;check)", "(curl http://a/?key=***&n=1;check)"),
        ("curl http://a/?sig=k|check", "curl http://a/?sig=***|check"),
        ("curl http://h:$PORT/a@b https://me:$PW@h/?token=$TOKEN", None),
        ("https://host/a?keyframe=1&passes=2&design=3&author=4", None),
        ("ssh://git@host/a.git", None),
        ("git@host:a.git", None),
        ("http://[::1]:80/a@b", None),
        ("echo http://localhost:8080/check -d @out.bin", None),
        ("/a/folder@2:b?token=1", None),
    ],
)
def test_only_the_credentials_are_taken_out(text, public):
    assert without_credentials(text) == (public or text)
