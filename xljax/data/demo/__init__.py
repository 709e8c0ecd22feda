"""The demo corpus. It is synthetic: invented words, put in each language's word order by a small grammar."""

from xljax.data.demo.writer import demo_corpus, write_demo

__all__ = ["demo_corpus", "write_demo"]
