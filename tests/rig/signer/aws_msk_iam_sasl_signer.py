"""Stands in for AWS's signer. Its tokens are unsigned ones, which the test broker takes for three seconds."""

import base64
import json
import time


class MSKAuthTokenProvider:
    signed = 0

    @classmethod
    def generate_auth_token(cls, region):
        """Gives the token, and its expiry in milliseconds."""
        if region == "no-credentials":
            raise ValueError("AWS Credentials can not be empty")
        cls.signed += 1
        now = time.time()
        parts = [{"alg": "none"}, {"sub": region, "iat": int(now) - 5, "exp": now + 3}]
        encoded = (base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=") for each in parts)
        return ".".join([*encoded, ""]), int(1000 * (now + 3))
