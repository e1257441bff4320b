"""One module for each framework, imported only in that framework's own process.

A module offers a function for each task that it can do, `inference(job)` or `training(job)`, which returns a
`Contender`. A converter's offers `prepare(job)`, which writes the framework's own files in a process that is not
measured.
"""
