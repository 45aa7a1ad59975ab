# A Kiln lab; see docs/lab.md. Restart `kiln farm serve` after a change, which costs running soaks nothing.
version: 1

# Use 0.0.0.0 for other machines to reach these. Both admit only holders of this lab's certificates.
listen: 127.0.0.1:7878
http: 127.0.0.1:7880

# Without these limits the lab removes nothing. Releases and signed reports never expire.
# retention:
#   max_age: 90d
#   max_size: 50GiB

boards:
#  - name: x5-1
#    address: 10.0.0.5:7879
#    tags: [rdk-x5]
#    power_cycle: [labgrid-client, -p, x5-1, power, cycle]
#  - name: pi-1
#    address: usb:10000000c0ffee00
