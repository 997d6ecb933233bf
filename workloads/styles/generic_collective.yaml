# Rings, trees and direct exchanges, over the machine's own queues, on all the PEs of each device.
format: 1
description: Collectives over the machine's PE-to-PE queues
lowering: collective
