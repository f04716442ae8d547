"""Pictures: the HTML report and the stages of one walk."""
