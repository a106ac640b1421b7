import signal

# A shell starts a background job with SIGINT ignored, and Python then never raises
# KeyboardInterrupt. The programs that tests start inherit the default from this too.
signal.signal(signal.SIGINT, signal.default_int_handler)
