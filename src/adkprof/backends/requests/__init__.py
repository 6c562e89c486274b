"""What each ADK model class makes of a request before it sends it.

ADK's own converters are not called: they import provider SDKs, and some upload or download files.
The tests hold each module here to the body that the real class sends.
"""
