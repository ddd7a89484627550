"""Coverage: which instructions of a prompt would no case miss?"""
