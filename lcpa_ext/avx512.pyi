from lcpa_ext.portable import *  # noqa: F403
