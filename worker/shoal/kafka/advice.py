"""What to change when a connection fails, going by librdkafka's words for the failure."""

from confluent_kafka import KafkaError

# The first that matches counts.
_ADVICE = {
    "failed to resolve": "Correct the host's name in `brokers`, or in the brokers' advertised.listeners.",
    "connection refused": "Nothing listens there: correct `brokers`, or the brokers' advertised.listeners.",
    "certificate verify failed": (
        "Set kafka.ssl.ca.location to the authority that signed the brokers' certificates, "
        "and address the brokers by a name that those hold."
    ),
    "alert": (
        "The brokers want a client certificate that they trust: "
        "set kafka.ssl.certificate.location and kafka.ssl.key.location."
    ),
    "supported mechanisms": "Set kafka.sasl.mechanism to one that the brokers support.",
    "access denied": "With Amazon MSK's IAM, allow this identity kafka-cluster:Connect, and see to kafka.aws.region.",
    "token": "Correct the kafka.sasl.oauthbearer properties.",
    "authentication": "Correct kafka.sasl.username, kafka.sasl.password or kafka.sasl.mechanism.",
    "timed out": "Nothing answers there: see to `brokers`, to any firewall, and to kafka.security.protocol.",
    "": "Is kafka.security.protocol that of this listener: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL?",
}


def advice(error: KafkaError) -> str:
    words = error.str().lower()
    return next(text for sign, text in _ADVICE.items() if sign in words)
