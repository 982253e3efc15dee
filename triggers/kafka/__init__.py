"""Messages in Kafka topics."""
