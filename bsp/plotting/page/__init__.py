"""A page to explore: one file, with Bokeh's script inside it.

limits    how much a page holds
making    the vertices and edges of a result, as the page's data
defaults  which values size and colour the vertices at first
page.html the frame and the styles
page.js   what the page does
"""
