"""Consume, dedupe, produce: `python kafka_dedupe.py BROKERS FROM_TOPIC TO_TOPIC`.

The order loses nothing: first the new messages are delivered, then the gate is committed, and then the
offsets. A crash before the gate's commit repeats the batch; one after it replays a batch that the gate drops.
"""

import sys
from typing import Any

import bloomgate as bg
from confluent_kafka import Consumer, KafkaException, Producer


def forward_batch(consumer: Any, producer: Any, gate: bg.Gate, topic: str) -> int:
    messages = consumer.consume(1000, timeout=1)
    errors = [message.error() for message in messages if message.error()]
    if errors:
        raise KafkaException(errors[0])
    for message, new in zip(messages, gate.offer_many([message.value() for message in messages]), strict=True):
        if new:
            producer.produce(topic, message.value(), message.key(), on_delivery=lambda error, _: errors.append(error))
    if producer.flush(30) or any(errors):
        raise KafkaException(f"some messages were not delivered: {errors}")
    if messages:
        gate.commit()
        consumer.commit(asynchronous=False)
    return len(messages)


if __name__ == "__main__":
    brokers, source, target = sys.argv[1:]
    settings = {"group.id": "dedupe", "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    consumer = Consumer({"bootstrap.servers": brokers, **settings})
    consumer.subscribe([source])
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    with bg.ExactSetGate(window="1d", store="kafka.bloomgate") as gate:
        while True:
            forward_batch(consumer, producer, gate, target)
